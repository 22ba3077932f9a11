/** What to do about an item once no drain attends to it. Times are seconds since the epoch. */
import { isAgentSilent, LEASE_SECONDS, type Cordon, type Lease, type LeaseItem } from '../../src/core/lease-item';

/** Auto Scaling's answers can be stale, so "in service" says nothing about a cordon younger than this. */
const SETTLE_SECONDS = 60;
/** A Spot instance stays in service for two minutes after its warning. After this long, the warning was false. */
const SPOT_SECONDS = 300;
/** An instance that is in no group this long after its drain will not come back. */
const GONE_SECONDS = 3600;
/** No outage that a holder could still recover from is this long. */
const FORGET_LAPSED_SECONDS = 86_400;
/** An expression is at most 4 KB. */
const MOST_LEASES_PER_WRITE = 100;

/** Pending counts, since a readiness check may wait for a worker that first needs a lease. */
const TAKES_WORK = /^(Pending|InService|EnteringStandby|Standby)/;

/**
 * Whether a cordon is old enough to be lifted, should the instance turn out to be back.
 *
 * @param launchedAt when an event says that the instance set out for service
 */
export function isOldEnoughToLift({ at, spotWarning }: Cordon, now: number, launchedAt = 0): boolean {
  return spotWarning ? now - at >= SPOT_SECONDS : now - at >= SETTLE_SECONDS || launchedAt >= at;
}

/** Keep the cordon, lift it, or delete the whole item. */
export type CordonFate = 'keep' | 'lift' | 'delete';

/** @param state the lifecycle state, read after the cordon was, or undefined if the instance is in no group */
export function fateOf({ at }: Cordon, { leases }: LeaseItem, state: string | undefined, now: number): CordonFate {
  if (state !== undefined) return TAKES_WORK.test(state) ? 'lift' : 'keep';
  if (now - at < GONE_SECONDS) return 'keep';
  return leases.some(({ until }) => until > now) ? 'lift' : 'delete';
}

/** Leases that crashes left behind. They would grow the item, and add five minutes to its next drain. */
export function forgottenLeases({ leases }: LeaseItem, now: number): Lease[] {
  return leases.filter(({ until }) => now - until >= FORGET_LAPSED_SECONDS).slice(0, MOST_LEASES_PER_WRITE);
}

/** Whether an agent that should hold a lease has none. One whose cordon was just lifted gets time to boot. */
export function isAgentDown(item: LeaseItem, now: number): boolean {
  return !item.cordon && isAgentSilent(item, now * 1000) && now - (item.writtenAt ?? 0) >= LEASE_SECONDS;
}
