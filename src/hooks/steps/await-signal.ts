import { Token } from 'aws-cdk-lib';
import type { AwaitSignalStepSettings } from '../../core/step-settings';
import { checkNumber, fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import type { Signal } from '../../signals/signal';

/** @internal */
export function bindAwaitSignal(host: StepHost, signal: Signal, atMost: number): AwaitSignalStepSettings {
  checkNumber(host.scope, 'atMost of HookStep.awaitSignal', atMost ?? NaN);
  const settings = signal._bind(host);
  if (settings.kind === 'age') fail(host.scope, 'HookStep.awaitSignal waits for a signal to fall, and Signal.age() only rises. Use another signal.');
  if ((settings.kind === 'ecsTasks' || settings.kind === 'leases') && atMost < 0 && !Token.isUnresolved(atMost)) {
    fail(host.scope, `atMost of HookStep.awaitSignal is ${atMost}, which a count never reaches. Use 0 or more.`);
  }
  return { kind: 'awaitSignal', signal: settings, atMost };
}
