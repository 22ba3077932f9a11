/** One call of a run's current step. */
import { isDeepStrictEqual } from 'node:util';
import { describeStep, STEP_TRAITS } from '../../src/core/step-settings';
import type { StepContext, Waiting } from '../steps/step';
import { makesWayAt, stepDeadlineOf } from './deadlines';
import { isRefusal, isThrottle, MAX_DETAIL, withFailure } from './errors';
import { retryPace, stepPace } from './pace';
import type { StepProgress, StepReport } from './run';
import { updateCrowd, type Turn } from './turn';

export interface StepEnd extends Pick<StepReport, 'status' | 'detail'> {
  /** The hook ended the step, so whatever the step has under way is to be cancelled. */
  readonly unfinished?: boolean;
}

const DEFAULT_RETRY_AFTER = 15;
const REMOVED_STEP_ENDS_AFTER_MS = 600_000;

export function contextOf({ run, plan, ports }: Turn, { index, startedAt, errorsInARow }: StepProgress): StepContext {
  const { action, instance, id, reclaimAt = Infinity, lastReportAt = run.startedAt } = run;
  const giveUpAt = stepDeadlineOf(run, plan);
  return {
    action,
    instance: instance?.state === 'unknown' ? undefined : instance,
    runId: `${id}-${index}`,
    now: ports.now(),
    startedAt,
    earliestCallAt: Math.min(startedAt, lastReportAt),
    deadline: Math.min(giveUpAt, makesWayAt(run, plan), reclaimAt),
    giveUpAt,
    errorsInARow,
  };
}

/** Tells how the step ended, or else sets when it is next due. A step gets a last call at its deadline. */
export async function callStep(turn: Turn, index: number): Promise<StepEnd | undefined> {
  const { run, plan, ports } = turn;
  const now = ports.now();
  const progress = run.step ??= { index, startedAt: now, dueAt: now, errorsInARow: 0 };
  progress.callBy = undefined;
  const lastDetail = progress.detail;
  try {
    const outcome = await ports.runStep(plan.steps[index], progress.state, contextOf(turn, progress));
    if (outcome.status !== 'waiting') return { status: outcome.status, detail: outcome.detail?.slice(0, MAX_DETAIL) };
    await updateCrowd(turn);
    keepWaiting(turn, progress, outcome);
  } catch (error) {
    Object.assign(progress, withFailure(progress, error, now));
    if (isRefusal(error) && hasLeftPlan(turn, progress, now)) {
      return { status: 'failed', detail: `A deployment removed it, and it can no longer run. ${progress.detail}` };
    }
    await updateCrowd(turn);
    retryLater(turn, progress, error);
  }

  const { detail, errorsInARow } = progress;
  if (now >= stepDeadlineOf(run, plan)) return { status: 'timedOut', detail, unfinished: true };
  if (detail !== lastDetail) {
    ports.note(run.action, `${describeStep(plan.steps[index])} is ${errorsInARow ? 'retrying' : 'waiting'}: ${detail}`);
  }
  return undefined;
}

function keepWaiting({ run, plan, ports }: Turn, progress: StepProgress, outcome: Waiting<unknown>): void {
  const { state, detail, stalled, retryAfter = DEFAULT_RETRY_AFTER, callBy = 0 } = outcome;
  const now = ports.now();
  const { callsPerSecond } = STEP_TRAITS[plan.steps[progress.index].kind];
  progress.state = state;
  progress.detail = detail?.slice(0, MAX_DETAIL);
  progress.stalled = stalled;
  progress.callBy = callBy > now ? callBy : undefined;
  progress.dueAt = now + stepPace(run, plan, now, retryAfter, callsPerSecond) * 1000;
  progress.errorsInARow = 0;
  progress.failingSince = undefined;
}

function retryLater({ run, plan, ports }: Turn, progress: StepProgress, error: unknown): void {
  const now = ports.now();
  const { callsPerSecond } = STEP_TRAITS[plan.steps[progress.index].kind];
  const backOff = retryPace(run, progress, error, callsPerSecond);
  const delayMs = Math.ceil(isThrottle(error) ? backOff : Math.min(stepPace(run, plan, now, backOff), 60)) * 1000;
  if (isThrottle(error)) run.throttledMs = (run.throttledMs ?? 0) + delayMs;
  progress.dueAt = now + delayMs;
}

/** A deployment that removes a step also removes its permissions, so waiting for them is pointless. */
function hasLeftPlan({ plan, deployedPlan }: Turn, { index, failingSince }: StepProgress, now: number): boolean {
  return now - failingSince! >= REMOVED_STEP_ENDS_AFTER_MS
    && !deployedPlan.steps.some((step) => isDeepStrictEqual(step, plan.steps[index]));
}
