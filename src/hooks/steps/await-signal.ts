import { Token } from 'aws-cdk-lib';
import { SIGNAL_TRAITS } from '../../core/signal-settings';
import { METRIC_PERIODS_NEEDED, type AwaitSignalStepSettings } from '../../core/step-settings';
import { checkNumber, fail, warn } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import type { Signal } from '../../signals/signal';
import type { HookBase } from '../hook-base';

/** @internal */
export function bindAwaitSignal(host: StepHost, signal: Signal, atMost: number): AwaitSignalStepSettings {
  const { scope } = host;
  checkNumber(scope, 'atMost of HookStep.awaitSignal', atMost ?? NaN);
  const settings = signal._bind(host);
  if (settings.kind === 'age') {
    fail(scope, 'HookStep.awaitSignal waits for a signal to fall, and Signal.age() only rises. Use another signal.');
  }
  if (settings.kind === 'idleTime') {
    fail(scope, 'HookStep.awaitSignal waits for a signal to fall, and Signal.idleTime() is lowest on a busy instance. Use Signal.leases().');
  }
  if (atMost < SIGNAL_TRAITS[settings.kind].least && !Token.isUnresolved(atMost)) {
    fail(scope, `atMost of HookStep.awaitSignal is ${atMost}, which a count never reaches. Use 0 or more.`);
  }
  const { timeout } = scope as HookBase;
  const period = settings.kind === 'metric' && !Token.isUnresolved(settings.period) ? settings.period : 0;
  if (timeout.toSeconds() < METRIC_PERIODS_NEEDED * period) {
    warn(scope, 'metricPeriodTooLong', `HookStep.awaitSignal needs a datapoint from after it began, which can take ${METRIC_PERIODS_NEEDED} periods of ${period} seconds, but the hook's timeout is ${timeout.toHumanString()}. Shorten the metric's period, or lengthen timeout.`);
  }
  return { kind: 'awaitSignal', signal: settings, atMost };
}
