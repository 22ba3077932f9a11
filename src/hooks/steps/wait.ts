import type { Duration } from 'aws-cdk-lib';
import { secondsForLaterSteps, type Transition } from '../../core/hook-settings';
import type { WaitStepSettings } from '../../core/step-settings';
import { atSynth, fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import type { HookBase } from '../hook-base';

/** The waits up to the step at `index` have to end before the hook gives up on that step. */
function checkWaitFits({ timeout, _steps: steps }: HookBase, transition: Transition, index: number): string[] {
  const waited = steps.slice(0, index + 1).reduce((sum, step) => sum + (step.kind === 'wait' ? step.seconds : 0), 0);
  const reserved = transition === 'launch' ? 0 : secondsForLaterSteps(steps.length, index, timeout.toSeconds());
  if (waited < timeout.toSeconds() - reserved) return [];
  const less = reserved > 0 ? `, less the ${Math.round(reserved)} seconds that a drain keeps for later steps` : '';
  return [`HookStep.wait would always time out: by the end of step ${index + 1} the waits take ${waited} seconds, and the hook has ${timeout.toHumanString()}${less}. Shorten the wait, or lengthen timeout.`];
}

/** @internal */
export function bindWait({ scope, transition }: StepHost, duration: Duration): WaitStepSettings {
  if (typeof duration?.isUnresolved !== 'function') fail(scope, `HookStep.wait was given ${duration}, but needs a Duration.`);
  if (duration.isUnresolved()) {
    fail(scope, 'HookStep.wait was given a deploy-time value, but has to be checked against the hook\'s timeout. Give a fixed Duration.');
  }
  const seconds = Math.ceil(duration.toSeconds({ integral: false }));
  if (!(seconds > 0)) fail(scope, `HookStep.wait was given ${seconds} seconds. Give a longer Duration, or remove the step.`);

  const hook = scope as HookBase;
  const index = hook._steps.length;
  atSynth(scope, () => checkWaitFits(hook, transition, index));
  return { kind: 'wait', seconds };
}
