/** When things are due. Instants are milliseconds since the epoch, and lengths are seconds. */
import { heartbeatTimeout, MARGIN, MAX_TIMEOUT, SPOT_NOTICE, type HookPlan } from '../../src/core/hook-settings';
import type { Run } from './run';

/** A turn adds 9 of the 25,000 events that an execution may have. The rest is for completing the action and for retried invocations. */
const WORKING_TURNS = 2250;
/** At this pace 48 hours take 1,440 turns, so a run can always afford it. */
const SLOWEST_PACE = 120;
const TIME_FOR_A_LATER_STEP = 300;
const LONGEST_SLEEP = 300;
/** A run hears of a Spot warning on its next turn. */
const LONGEST_SLEEP_ON_SPOT = 20;
const LONGEST_SLEEP_AFTER_WARNING = 5;

export const DEFAULT_RETRY_AFTER = 15;

const clamp = (value: number, min: number, max: number) => Math.min(max, Math.max(min, value));
const secondsSince = (instant: number, now: number) => (now - instant) / 1000;

export function deadlineOf(run: Run, plan: HookPlan): number {
  return Math.min(run.startedAt + Math.min(plan.timeout, MAX_TIMEOUT - MARGIN) * 1000, run.reclaimAt ?? Infinity);
}

/** A drain step leaves five minutes to each later one, but no more than a third of the time to them all. After a launch step fails, nothing runs. */
export function stepDeadlineOf(run: Run, plan: HookPlan): number {
  const later = plan.steps.length - 1 - run.reports.length;
  const deadline = deadlineOf(run, plan);
  if (later <= 0 || run.action.transition === 'launch') return deadline;
  const total = deadline === run.reclaimAt ? SPOT_NOTICE : plan.timeout;
  return deadline - Math.round(later * Math.min(TIME_FOR_A_LATER_STEP, total / 3 / (plan.steps.length - 1)) * 1000);
}

/** Checks share Auto Scaling's rate limit, so they thin out from one a minute to one in five. */
export function isCheckDue(run: Run, now: number): boolean {
  return run.checkedAt === undefined || secondsSince(run.checkedAt, now) >= clamp(secondsSince(run.startedAt, now) / 10, 60, 300);
}

/** When to call a waiting step again. A long wait is polled less often: it then ends at most a minute, or a sixtieth, late. */
export function nextCallAt(run: Run, now: number, retryAfter: number): number {
  const wish = run.reclaimAt ? Math.min(retryAfter, LONGEST_SLEEP_AFTER_WARNING) : retryAfter;
  return now + Math.max(wish, clamp(secondsSince(run.startedAt, now) / 60, 1, 60)) * 1000;
}

/** How long to sleep, with something due at `dueAt`, so that the run fits in its history. */
export function sleepUntil(run: Run, plan: HookPlan, now: number, dueAt: number): number {
  const longest = run.instance?.spot ? LONGEST_SLEEP_ON_SPOT : LONGEST_SLEEP;
  const hasTurnsToSpare = WORKING_TURNS - run.turns > secondsSince(now, deadlineOf(run, plan)) / SLOWEST_PACE;
  const sleep = clamp(secondsSince(now, dueAt), hasTurnsToSpare ? 1 : SLOWEST_PACE, hasTurnsToSpare ? longest : LONGEST_SLEEP);
  const toDeadline = secondsSince(now, stepDeadlineOf(run, plan));
  return Math.ceil(toDeadline > 0 ? Math.min(sleep, toDeadline) : sleep);
}

/** Between attempts to complete an action whose steps ended at `since`. */
export function sleepBeforeCompleting(since: number, now: number): number {
  return Math.ceil(clamp(secondsSince(since, now) / 4, 2, 60));
}

/** By then Auto Scaling has applied the default result, since heartbeats stop a margin after the steps do. */
export function surelyOverAt(since: number, plan: HookPlan): number {
  return since + (MARGIN + heartbeatTimeout(plan.timeout) + 60) * 1000;
}
