import { Token } from 'aws-cdk-lib';
import { SIGNAL_TRAITS } from '../../core/signal-settings';
import type { AwaitSignalStepSettings } from '../../core/step-settings';
import { checkNumber, fail, warn } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import type { Signal } from '../../signals/signal';
import type { HookBase } from '../hook-base';

/** The step skips the period in which it began, and the next has to pass and be published. */
const PERIODS_NEEDED = 3;

/** @internal */
export function bindAwaitSignal(host: StepHost, signal: Signal, atMost: number): AwaitSignalStepSettings {
  checkNumber(host.scope, 'atMost of HookStep.awaitSignal', atMost ?? NaN);
  const settings = signal._bind(host);
  if (settings.kind === 'age') fail(host.scope, 'HookStep.awaitSignal waits for a signal to fall, and Signal.age() only rises. Use another signal.');
  if (atMost < SIGNAL_TRAITS[settings.kind].least && !Token.isUnresolved(atMost)) {
    fail(host.scope, `atMost of HookStep.awaitSignal is ${atMost}, which a count never reaches. Use 0 or more.`);
  }
  const { timeout } = host.scope as HookBase;
  if (settings.kind === 'metric' && !Token.isUnresolved(settings.period) && timeout.toSeconds() < PERIODS_NEEDED * settings.period) {
    warn(host.scope, 'metricPeriodTooLong', `HookStep.awaitSignal needs a datapoint from after it began, which can take ${PERIODS_NEEDED} periods of ${settings.period} seconds, `
    + `but the hook's timeout is ${timeout.toHumanString()}. Shorten the metric's period, or lengthen timeout.`);
  }
  return { kind: 'awaitSignal', signal: settings, atMost };
}
