import { decide } from '../../../src/core/decide';
import { mayReachMembers } from '../../../src/core/members';
import type { PolicySettings, ProtectionSettings } from '../../../src/core/policy-settings';
import { activeProtections, protectionCheck, signalsOf } from '../../../src/core/protections';
import type { Request } from '../../../src/core/request';
import type { Fact } from '../../../src/core/signal-settings';
import type { Situation } from '../../../src/core/situation';
import { SECOND } from '../time';
import type { Clock } from './clock';
import type { Fleet } from './fleet';
import type { Instance } from './instance';
import type { Signals } from './signals';

/** Facts that are worked out when the decision asks for them. */
class FactsOnDemand extends Map<string, Fact> {
  constructor(private readonly fleet: Fleet, private readonly read: (instance: Instance) => Fact) {
    super();
  }

  public get(id: string): Fact {
    return this.read(this.fleet.byId.get(id)!);
  }

  public has(): boolean {
    return true;
  }
}

interface Reply {
  readonly answer: Instance[];
  /** Whether the same request about the same members would again get nobody. `touched` are those whose jobs changed. */
  stands(touched: Iterable<Instance>): boolean;
}

/** The real decision, with every fact read in time. */
export class PolicyFunction {
  public calls = 0;
  /** Those of `protect` and of `avoid`. */
  private readonly rules: readonly ProtectionSettings[];

  constructor(
    private readonly clock: Clock,
    private readonly fleet: Fleet,
    private readonly signals: Signals,
    private readonly settings: PolicySettings,
  ) {
    this.rules = settings.protect.concat(settings.avoid ?? []);
  }

  public call(request: Request & { candidates: Instance[] }): Reply {
    this.calls++;
    const situation = { ...this.situation(request), members: [...this.fleet.byId.values()] };
    const answer = decide(situation).answer.map((id) => this.fleet.byId.get(id)!);
    if (answer.length > 0) return { answer, stands: () => false };

    // Only a protection that lifts can change an empty answer. Preferences cannot, and `avoid` holds only a rebalance.
    const { cause } = request;
    const settings = cause === 'REBALANCE' ? this.settings : { ...this.settings, avoid: undefined };
    const inReach = new Set(mayReachMembers(situation) ? this.fleet.counted : request.candidates);
    const tagged = [...new Map([...inReach].map((instance) => [instance.tags, instance])).values()];
    const outlook = this.outlook(cause, tagged);
    let until = this.nextTimeLimit(inReach);
    // The table shows a change only later, so such an instance is looked at again until it does.
    const isUnwritten = ({ agent }: Instance) => agent?.isWriteDue;
    let unwritten = [...inReach].filter(isUnwritten);
    const stands = (touched: Iterable<Instance>) => {
      if (this.clock.now >= until || this.outlook(cause, tagged) !== outlook) return false;
      const changed = [...new Set([...unwritten, ...touched])].filter((instance) => inReach.has(instance));
      unwritten = changed.filter(isUnwritten);
      until = Math.min(until, this.nextTimeLimit(changed));
      const holdOf = protectionCheck({ ...this.situation(request), settings });
      return changed.every(({ id }) => holdOf(id));
    };
    return { answer, stands };
  }

  private situation(request: Request): Situation {
    const { settings, fleet, signals } = this;
    const facts = settings.signals.map((signal) => new FactsOnDemand(fleet, signals.reader(signal)));
    return {
      settings,
      request,
      facts,
      now: this.clock.now,
      spot: new FactsOnDemand(fleet, signals.reader({ kind: 'spot' })),
    };
  }

  /**
   * All but age and idle time that changes with the clock alone: open windows, new datapoints, and holds that expire.
   * `tagged` has one instance for each set of tags.
   */
  private outlook(cause: string, tagged: readonly Instance[]): string {
    const { settings, signals } = this;
    const rules = activeProtections(settings, cause, this.clock.now);
    const readings = signalsOf(rules)
      .map((place) => settings.signals[place])
      .map((signal) => {
        if (signal.kind === 'metric') return signals.newestDatapoint(signal);
        return signal.kind === 'hold' ? tagged.map(signals.reader(signal)) : '';
      });
    return `${rules.map((rule) => this.rules.indexOf(rule))}/${readings}`;
  }

  /** When one of these instances next reaches an age or an idle time that a rule names. */
  private nextTimeLimit(instances: Iterable<Instance>): number {
    const { rules, clock, settings: { signals } } = this;
    const limits = rules.flatMap((rule) => [
      ...('signal' in rule ? [{ signal: rule.signal, seconds: rule.limit }] : []),
      ...(rule.maxAge ? [rule.maxAge] : []),
    ]);
    let next = Infinity;
    for (const { signal, seconds } of limits) {
      const { kind } = signals[signal];
      if (kind !== 'age' && kind !== 'idleTime') continue;
      for (const { launchedAt, agent } of instances) {
        const time = (kind === 'age' ? launchedAt : agent?.hints.idleSince ?? Infinity) + seconds * SECOND;
        if (time >= clock.now) next = Math.min(next, time);
      }
    }
    return next;
  }
}
