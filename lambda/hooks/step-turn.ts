/** One turn of a run's current step. */
import type { HookPlan } from '../../src/core/hook-settings';
import { describeStep, STEP_TRAITS, type StepSettings } from '../../src/core/step-settings';
import { deadlineOf, DEFAULT_RETRY_AFTER, nextCallAt, stepDeadlineOf } from './pace';
import { describeError, type Ports } from './ports';
import type { Run, StepProgress, StepReport } from './run';

export type StepEnd = Pick<StepReport, 'status' | 'detail'>;

const GIVE_UP_AFTER_ERRORS_MS = 600_000;
/** EC2 can still call an instance stopped when it is on its way out of a warm pool. */
const WAKE_WITHIN_MS = 120_000;
/** Details travel in the execution's state, which has a size limit. */
const MAX_DETAIL = 1000;

const isStopped = (state = '') => state === 'stopping' || state === 'stopped';
const isDead = (state = '') => state === 'shutting-down' || state === 'terminated';

export function isWaking({ action, instance, startedAt }: Run, now: number): boolean {
  const fromWarmPool = action.origin === 'WarmPool' || (action.origin === undefined && action.destination !== undefined);
  return action.transition === 'launch' && fromWarmPool && isStopped(instance?.state) && now < startedAt + WAKE_WITHIN_MS;
}

/** The next few reads will tell whether to call the step or skip it. */
export function mayBeGone({ action, unlistedSince }: Run, step: StepSettings): boolean {
  return unlistedSince !== undefined && action.transition === 'terminate' && STEP_TRAITS[step.kind].needsRunningInstance === true;
}

/** How the step ends if there is no point in calling it. */
export function endWithoutCall(run: Run, plan: HookPlan, step: StepSettings, now: number): StepEnd | undefined {
  const { transition, destination } = run.action;
  const state = run.instance?.state;
  const detail = `The instance is ${state === 'unknown' ? 'gone' : state}.`;
  const { needsRunningInstance, checksReadiness } = STEP_TRAITS[step.kind];

  if (transition === 'terminate') {
    // EC2 forgets a terminated instance. At launch, by contrast, it may not have heard of a new one yet.
    if (needsRunningInstance && (isStopped(state) || isDead(state) || state === 'unknown')) return { status: 'skipped', detail };
  } else if (isDead(state)) {
    return { status: 'failed', detail };
  } else if (destination === 'WarmPool') {
    if (checksReadiness) return { status: 'skipped', detail: 'Readiness is checked on entry to service, not to the warm pool.' };
    if (needsRunningInstance && isStopped(state)) return { status: 'skipped', detail };
  } else if (isStopped(state) && !isWaking(run, now)) {
    return { status: 'failed', detail };
  }
  return !run.step && now >= deadlineOf(run, plan) ? { status: 'timedOut', detail: 'No time was left to start it.' } : undefined;
}

/** Calls the step once. A step is given a last call at its deadline. */
export async function callStep(run: Run, plan: HookPlan, step: StepSettings, ports: Ports): Promise<StepEnd | undefined> {
  const now = ports.now();
  const deadline = stepDeadlineOf(run, plan);
  const progress: StepProgress = run.step = { startedAt: now, dueAt: now, errorsInARow: 0, ...run.step };
  const { startedAt, errorsInARow, detail: lastDetail } = progress;
  let retryAfter;
  try {
    const runId = `${run.id}-${run.reports.length}`;
    const outcome = await ports.runStep(step, progress.state, { action: run.action, runId, now, startedAt, deadline, errorsInARow });
    const detail = outcome.detail?.slice(0, MAX_DETAIL);
    if (outcome.status !== 'waiting') return { status: outcome.status, detail };
    Object.assign(progress, { state: outcome.state, detail, errorsInARow: 0, failingSince: undefined });
    retryAfter = outcome.retryAfter ?? DEFAULT_RETRY_AFTER;
  } catch (error) {
    progress.detail = describeError(error).slice(0, MAX_DETAIL);
    progress.failingSince ??= now;
    if (!STEP_TRAITS[step.kind].waitsForWork && now - progress.failingSince >= GIVE_UP_AFTER_ERRORS_MS) {
      return { status: 'failed', detail: `Ten minutes of errors, the last of them ${progress.detail}` };
    }
    retryAfter = Math.min(5 * ++progress.errorsInARow, 30);
  }
  if (now >= deadline) return { status: 'timedOut', detail: progress.detail };
  if (progress.detail !== lastDetail) ports.note(run.action, `${describeStep(step)} is ${progress.errorsInARow ? 'retrying' : 'waiting'}: ${progress.detail}`);
  progress.dueAt = nextCallAt(run, ports.now(), retryAfter);
  return undefined;
}
