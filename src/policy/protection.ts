import { Token, type Duration } from 'aws-cdk-lib';
import type { ProtectionSettings, ThresholdTest, WindowTest } from '../core/policy-settings';
import { describeSignal, SIGNAL_TRAITS, type SignalSettings } from '../core/signal-settings';
import type { WorkLeases } from '../leases/work-leases';
import { checkNumber, fail } from '../private/errors';
import { ageSignal, holdSignal } from '../signals/instance';
import { Signal } from '../signals/signal';
import {
  bindScope,
  positiveSeconds,
  TerminationCause,
  type ProtectionOptions,
  type TaggedOptions,
} from './protection-options';
import type { RuleHost } from './rule-host';
import { bindWindow, type WeeklyWindow } from './weekly-window';

/**
 * A rule that keeps instances: for good under `protect`, or until no other can go under `avoid`.
 *
 * An instance is also kept if the rule's signal has no value for it, or cannot be read.
 */
export class Protection {
  /**
   * Keeps an instance that has this tag. A date as the value makes the hold expire.
   *
   * @param key the tag's key, in any case
   */
  public static tagged(key: string, options: TaggedOptions = {}): Protection {
    const hold = holdSignal(key, options.values);
    return new Protection(options, (rules) => ({ test: 'above', signal: rules.add(hold), limit: 0 }));
  }

  /** Keeps an instance for this long after its launch. */
  public static youngerThan(duration: Duration, options: ProtectionOptions = {}): Protection {
    return new Protection(options, (rules) => ({
      test: 'below',
      signal: rules.add(ageSignal()),
      limit: positiveSeconds(rules.host.scope, 'youngerThan', duration),
    }));
  }

  /** Keeps an instance while the signal is strictly above the limit. */
  public static above(signal: Signal, limit: number, options: ProtectionOptions = {}): Protection {
    return new Protection(options, (rules) => ({ test: 'above', signal: rules.add(signal._definition), limit }));
  }

  /** Keeps an instance while the signal is strictly below the limit. */
  public static below(signal: Signal, limit: number, options: ProtectionOptions = {}): Protection {
    return new Protection(options, (rules) => ({ test: 'below', signal: rules.add(signal._definition), limit }));
  }

  /**
   * Keeps an instance that has a live lease.
   *
   * Unless `causes` says otherwise, a refresh still goes ahead, and the drain hook waits for the work.
   * Where instances run several jobs at once and are seldom idle, use `Preference.lowest(Signal.leases(...))` instead.
   */
  public static leased(workLeases: WorkLeases, options: ProtectionOptions = {}): Protection {
    const causes = options.causes ?? [TerminationCause.SCALE_IN];
    return Protection.above(Signal.leases(workLeases), 0, { ...options, causes });
  }

  /** Keeps every instance while the window is open. */
  public static during(window: WeeklyWindow, options: ProtectionOptions = {}): Protection {
    return new Protection(options, ({ host }) => ({
      test: 'during',
      window: bindWindow(host.scope, 'during', window),
    }));
  }

  /** Keeps every instance unless the window is open. */
  public static outside(window: WeeklyWindow, options: ProtectionOptions = {}): Protection {
    return new Protection(options, ({ host }) => ({
      test: 'outside',
      window: bindWindow(host.scope, 'outside', window),
    }));
  }

  private constructor(
    private readonly options: ProtectionOptions,
    private readonly bindTest: (rules: RuleHost) => ThresholdTest | WindowTest,
  ) {}

  /** @internal */
  public _bind(rules: RuleHost): ProtectionSettings {
    const rule = { ...this.bindTest(rules), ...bindScope(rules, this.options) };
    if ('signal' in rule) checkLimit(rules, rule, rule.maxAge?.seconds);
    return rule;
  }
}

/** The least and greatest value at which a rule on this signal can hold. */
function rangeOf(signal: SignalSettings, maxAge: number | undefined): [number, number] {
  if (signal.kind === 'age') return [0, maxAge === undefined || Token.isUnresolved(maxAge) ? Infinity : maxAge];
  const isPercentage = signal.kind === 'metric' && signal.namespace === 'AWS/EC2' && signal.name === 'CPUUtilization'
    && ['Average', 'Minimum', 'Maximum'].includes(signal.statistic) && signal.ifMissing === undefined;
  return isPercentage ? [0, 100] : [SIGNAL_TRAITS[signal.kind].least, Infinity];
}

function checkLimit(
  { host: { scope }, signals }: RuleHost,
  { test, signal, limit }: ThresholdTest,
  maxAge: number | undefined,
): void {
  checkNumber(scope, `the limit of Protection.${test}`, limit ?? NaN);
  const [least, greatest] = rangeOf(signals[signal], maxAge);
  if (!Token.isUnresolved(limit) && (test === 'above' ? limit >= greatest : limit <= least)) {
    fail(
      scope,
      `Protection.${test} on ${describeSignal(signals[signal])} has the limit ${limit}, so it can never hold. Give a limit ${test === 'above' ? `under ${greatest}` : `over ${least}`}.`,
    );
  }
}
