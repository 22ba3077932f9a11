/** When time runs out for a run and for its steps. Instants are milliseconds since the epoch. */
import { MARGIN, MAX_TIMEOUT, secondsForLaterSteps, SPOT_NOTICE, type HookPlan } from '../../src/core/hook-settings';
import type { Run } from './run';

/** Without a bound, a function of the user's that is always throttled would hold an instance for two days. */
const MOST_THROTTLED_MS = 3_600_000;
/** An instance that is still running this long after its time has outlived its Spot warning. */
const RECLAIMED_WITHIN_MS = 60_000;

/** When the hook gives up on whatever is not done. */
export function deadlineOf({ startedAt, queuedMs = 0, throttledMs = 0 }: Run, plan: HookPlan): number {
  const allowedMs = plan.timeout * 1000 + queuedMs + Math.min(throttledMs, MOST_THROTTLED_MS);
  return startedAt + Math.min(allowedMs, (MAX_TIMEOUT - MARGIN) * 1000);
}

function msForLaterSteps(run: Run, plan: HookPlan, totalSeconds: number): number {
  // After a launch step fails, nothing runs.
  if (run.action.transition === 'launch') return 0;
  return Math.round(secondsForLaterSteps(plan.steps.length, run.reports.length, totalSeconds) * 1000);
}

/** When the hook gives up on the current step. */
export function stepDeadlineOf(run: Run, plan: HookPlan): number {
  return deadlineOf(run, plan) - msForLaterSteps(run, plan, plan.timeout);
}

/** After a Spot warning, when the current step has to make way for later ones. Never, if there are none. */
export function makesWayAt(run: Run, plan: HookPlan): number {
  const reservedMs = msForLaterSteps(run, plan, SPOT_NOTICE);
  return run.reclaimAt && reservedMs > 0 ? run.reclaimAt - reservedMs : Infinity;
}

/** The instance should have been reclaimed by now. */
export function isWarningOverdue({ reclaimAt = Infinity }: Run, now: number): boolean {
  return now >= reclaimAt + RECLAIMED_WITHIN_MS;
}
