/** The logic of the `awaitLeases` step, apart from where the leases are kept. */
import { countJobs, describeLeases, LEASE_SECONDS, liveLeases } from '../../src/core/lease-item';
import type { Cordon, Lease, LeaseItem } from '../../src/core/lease-item';
import { STALLED_AFTER_MS } from '../steps/patience';
import type { StepContext, StepOutcome } from '../steps/step';

/** Cordons the instance and returns its leases, in one atomic write. `closed` also bars the names of lapsed leases. */
export type SetCordon = (cordon: Cordon, closed: boolean) => Promise<LeaseItem>;

/**
 * A lease may lapse only because its holder cannot reach the table. So the drain watches lapsed leases for a while
 * before it believes them. Running executions store these fields.
 */
export interface LapseWatch {
  /** The digest of the lapsed leases. */
  readonly lapsed: string;
  /** How long they have been seen unchanged, with the table answering all the while. */
  readonly seconds: number;
  /** Milliseconds since the epoch. */
  readonly lastLook: number;
  /** Since when the agent has kept its lease with no job behind it. */
  joblessSince?: number;
}

const LOOK_EVERY_SECONDS = 15;
/** A longer gap between two looks may have hidden an outage, so it counts for no more than this. */
const LONGEST_TRUSTED_GAP_SECONDS = 120;

/** Changes when any of the leases is renewed, so a holder whose clock is minutes slow still shows that it lives. */
const digest = (leases: readonly Lease[]) => `${leases.length}/${leases.reduce((sum, { until }) => sum + until, 0)}`;

function watchLapsed(leases: readonly Lease[], before: LapseWatch | undefined, context: StepContext): LapseWatch {
  const { now, errorsInARow } = context;
  const lapsed = digest(leases);
  if (before?.lapsed !== lapsed || errorsInARow > 0) return { lapsed, seconds: 0, lastLook: now };
  const gap = Math.min((now - before.lastLook) / 1000, LONGEST_TRUSTED_GAP_SECONDS);
  return { lapsed, seconds: before.seconds + gap, lastLook: now };
}

/**
 * Every look is a write. That puts back a cordon that was lifted by mistake. It also shows that a holder could have
 * renewed, which a read does not, since DynamoDB throttles reads and writes apart.
 */
export async function awaitLeases(
  setCordon: SetCordon,
  before: LapseWatch | undefined,
  context: StepContext,
): Promise<StepOutcome<LapseWatch>> {
  const { now, runId, action } = context;
  const cordon = { by: runId, at: Math.floor(now / 1000), spotWarning: action.spotWarning === true };
  const item = await setCordon(cordon, false);
  if (item.leases.length === 0) return { status: 'done', detail: 'no leases' };

  const live = liveLeases(item, now);
  const lapsed = item.leases.filter((lease) => !live.includes(lease));
  const state = watchLapsed(lapsed, before, context);
  state.joblessSince = live.length > 0 && countJobs(item, now) === 0 ? before?.joblessSince ?? now : undefined;
  const names = (leases: readonly Lease[]) => describeLeases(leases, item.hints);
  const waiting = (detail: string) => ({ status: 'waiting', detail, state, retryAfter: LOOK_EVERY_SECONDS } as const);
  if (now - (state.joblessSince ?? now) >= STALLED_AFTER_MS) {
    return { ...waiting('leased: the agent, which has no job but cannot finish. Is /run full?'), stalled: true };
  }
  if (live.length > 0) return waiting(`leased: ${names(live)}`);
  if (state.seconds < LEASE_SECONDS) return waiting(`lapsed, but may yet be renewed: ${names(lapsed)}`);

  const { leases } = await setCordon(cordon, true);
  if (digest(leases) !== state.lapsed) return waiting('the leases changed at the last moment');
  return { status: 'done', detail: `lapsed: ${names(lapsed)}` };
}
