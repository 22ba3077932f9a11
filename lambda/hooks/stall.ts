import type { HookPlan } from '../../src/core/hook-settings';
import { describeStep } from '../../src/core/step-settings';
import { QUICK_RETRIES } from './pace';
import type { Failures, Run } from './run';

const STALLED_AFTER_MS = 300_000;

function isLasting(failures: Failures | undefined, now: number): boolean {
  const { errorsInARow = 0, failingSince = now } = failures ?? {};
  return errorsInARow >= QUICK_RETRIES && now - failingSince >= STALLED_AFTER_MS;
}

/** Why the run has stopped making progress, if it has. Waiting for work to finish is progress. */
export function stallOf({ step, failures }: Run, plan: HookPlan, now: number): string | undefined {
  if (step && (step.stalled || isLasting(step, now))) return `${describeStep(plan.steps[step.index])}: ${step.detail}`;
  return isLasting(failures, now) ? failures!.detail : undefined;
}
