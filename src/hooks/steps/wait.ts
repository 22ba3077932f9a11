import type { Duration } from 'aws-cdk-lib';
import type { WaitStepSettings } from '../../core/step-settings';
import { fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import type { HookBase } from '../hook-base';

/** @internal */
export function bindWait({ scope }: StepHost, duration: Duration): WaitStepSettings {
  if (typeof duration?.isUnresolved !== 'function') fail(scope, `HookStep.wait was given ${duration}, but needs a Duration.`);
  if (duration.isUnresolved()) {
    fail(scope, 'HookStep.wait was given a deploy-time value, but has to be checked against the hook\'s timeout. Give a fixed Duration.');
  }
  const seconds = Math.ceil(duration.toSeconds({ integral: false }));
  if (!(seconds > 0)) fail(scope, `HookStep.wait was given ${seconds} seconds. Give a longer Duration, or remove the step.`);

  const { timeout, _steps: earlier } = scope as HookBase;
  const total = earlier.reduce((sum, step) => sum + (step.kind === 'wait' ? step.seconds : 0), seconds);
  if (total >= timeout.toSeconds()) {
    fail(scope, `its HookStep.wait steps take ${total} seconds, so every action would outlast the timeout of ${timeout.toHumanString()}. Shorten the wait, or lengthen timeout.`);
  }
  return { kind: 'wait', seconds };
}
