/** How long a run sleeps. Instants are milliseconds since the epoch, and lengths are seconds. */
import { createHash } from 'node:crypto';
import { heartbeatTimeout, type HookPlan } from '../../src/core/hook-settings';
import { deadlineOf, makesWayAt, stepDeadlineOf } from './deadlines';
import { isThrottle } from './errors';
import type { Failures, Run } from './run';

/** A turn adds 9 of an execution's 25,000 events. The rest are for completing the action and for retries. */
const WORKING_TURNS = 2250;
/** At this pace 48 hours take 1,440 turns, so a run can always afford it. */
const SLOWEST_PACE = 120;
/** A stall is reported on each turn, and has to show in every period of five minutes. */
export const LONGEST_SLEEP = 240;
/** Two calls each, of the ten a second that Auto Scaling is assumed to allow. */
export const CHECKS_PER_SECOND = 5;
/** A call that fails is tried this often before the crowd slows it down. */
export const QUICK_RETRIES = 3;

const clamp = (value: number, min: number, max: number) => Math.min(max, Math.max(min, value));
export const secondsBetween = (from: number, to: number): number => (to - from) / 1000;

/** From 0 to 1. It spreads out runs that would otherwise act together, and is the same whenever a turn is repeated. */
export function jitter(run: Run, turn = run.turns): number {
  return createHash('sha256').update(`${run.action.instanceId} ${turn}`).digest().readUInt32BE() / 2 ** 32;
}

/**
 * The time between calls that keeps all the hook's runs together within a rate limit. Young waits, which are the
 * likeliest to end soon, may use most of the limit. Old ones leave most of it to the account's other callers.
 */
export function crowdPace(run: Run, waited: number, perSecond = Infinity): number {
  const { crowd = 1 } = run;
  if (crowd <= 1) return 0;
  const share = waited < 1800 ? 0.6 : 0.14;
  const fairPace = crowd / (perSecond * share) * (0.5 + jitter(run));
  // Much of a crowd may still be in the queue, and most waits are short. So the first calls come soon in any case.
  return Math.min(fairPace, clamp(3 * waited, 30, 3600));
}

/** Checks thin out from one a minute to one in five, and further in a crowd. One that failed is soon repeated. */
export function isCheckDue(run: Run, plan: HookPlan, now: number): boolean {
  const { checkedAt = -Infinity, startedAt, queuedMs = 0, reclaimAt = Infinity, failures } = run;
  const age = secondsBetween(startedAt + queuedMs, now);
  const inCrowd = Math.min(crowdPace(run, age, CHECKS_PER_SECOND), heartbeatTimeout(plan.timeout) / 4);
  const isHurried = failures && failures.errorsInARow < QUICK_RETRIES;
  const interval = now >= reclaimAt ? 10 : isHurried ? 30 : Math.max(clamp(age / 10, 60, 300), inCrowd);
  return secondsBetween(checkedAt, now) >= interval;
}

/** Until a waiting step's next call. A long wait is polled less often: it ends a sixtieth, or a minute, late. */
export function stepPace(run: Run, plan: HookPlan, now: number, wish: number, perSecond?: number): number {
  const inCrowd = crowdPace(run, secondsBetween(run.step!.startedAt, now), perSecond);
  if (run.reclaimAt) return clamp(inCrowd, clamp(wish, 1, 5), 15);
  const age = secondsBetween(run.startedAt + (run.queuedMs ?? 0), now);
  // A launch must not be abandoned on the strength of an old answer.
  const longest = run.action.transition === 'launch' ? secondsBetween(now, deadlineOf(run, plan)) / 2 : Infinity;
  return Math.max(wish, clamp(age / 60, 1, 60), Math.min(inCrowd, Math.max(30, longest)));
}

/** Until a call that failed is made again. */
export function retryPace(run: Run, { errorsInARow }: Failures, error: unknown, perSecond = Infinity): number {
  if (!isThrottle(error)) return Math.min(5 * errorsInARow, 30);
  const longest = errorsInARow < QUICK_RETRIES ? 60 : clamp((run.crowd ?? 1) / perSecond, 60, 600);
  const delay = run.reclaimAt ? 5 : Math.min(2 * 2 ** errorsInARow, longest);
  return delay * (0.5 + jitter(run));
}

/** When the current step has to be called, whatever the pace. */
export function mustCallAt(run: Run, plan: HookPlan): number {
  return Math.min(stepDeadlineOf(run, plan), makesWayAt(run, plan), run.step?.callBy ?? Infinity);
}

/** The sleep that comes nearest to `wish` while the run still fits in its history and meets its deadlines. */
export function sleepFor(run: Run, plan: HookPlan, now: number, wish: number): number {
  const hasTurnsToSpare = WORKING_TURNS - run.turns > secondsBetween(now, deadlineOf(run, plan)) / SLOWEST_PACE;
  const sleep = clamp(wish, hasTurnsToSpare ? 1 : SLOWEST_PACE, LONGEST_SLEEP);
  const untilMustCall = secondsBetween(now, mustCallAt(run, plan));
  return untilMustCall > 0 ? Math.min(sleep, untilMustCall) : sleep;
}

/** Between attempts at something that has been failing since then. */
export function slowingPace(since: number, now: number): number {
  return clamp(secondsBetween(since, now) / 4, 2, 60);
}
