/** The logic of the `awaitLeases` step, apart from where the leases are kept. */
import { LEASE_SECONDS, liveLeases, type Cordon, type Lease, type LeaseItem } from '../../src/core/lease-item';
import type { StepContext, StepOutcome } from '../steps/step';

/** Cordons the instance and returns its leases, in one atomic write. `closed` also bars the names of lapsed leases. */
export type SetCordon = (cordon: Cordon, closed: boolean) => Promise<LeaseItem>;

/** How long the same leases have been seen lapsed, with the table answering all the while. */
export interface Doubt {
  readonly lapsed: string;
  readonly seconds: number;
  readonly lastLook: number;
}

const LOOK_EVERY_SECONDS = 15;
/** A longer gap between two looks may have hidden an outage, so it counts for no more than this. */
const LONGEST_TRUSTED_GAP_SECONDS = 120;
const NAMES_IN_DETAIL = 3;

/** Changes when any of the leases is renewed, so a holder whose clock is minutes slow still shows that it lives. */
const digest = (leases: readonly Lease[]) => `${leases.length}/${leases.reduce((sum, { until }) => sum + until, 0)}`;

function list(leases: readonly Lease[]): string {
  const names = leases.map(({ name }) => name).sort();
  return names.slice(0, NAMES_IN_DETAIL).join(', ') + (names.length > NAMES_IN_DETAIL ? ` and ${names.length - NAMES_IN_DETAIL} more` : '');
}

function doubtAbout(leases: readonly Lease[], before: Doubt | undefined, { now, errorsInARow }: StepContext): Doubt {
  const lapsed = digest(leases);
  if (before?.lapsed !== lapsed || errorsInARow > 0) return { lapsed, seconds: 0, lastLook: now };
  return { lapsed, seconds: before.seconds + Math.min((now - before.lastLook) / 1000, LONGEST_TRUSTED_GAP_SECONDS), lastLook: now };
}

/**
 * Every look is a write. That puts back a cordon that was lifted by mistake, and it shows that a holder could have renewed,
 * which a read does not: DynamoDB throttles the two apart.
 */
export async function awaitLeases(setCordon: SetCordon, before: Doubt | undefined, context: StepContext): Promise<StepOutcome<Doubt>> {
  const { now, runId, action } = context;
  const cordon = { by: runId, at: Math.floor(now / 1000), spotWarning: action.spotWarning === true };
  const item = await setCordon(cordon, false);
  if (item.leases.length === 0) return { status: 'done', detail: 'no leases' };

  const live = new Set(liveLeases(item, now));
  const lapsed = item.leases.filter((lease) => !live.has(lease));
  const state = doubtAbout(lapsed, before, context);
  const waiting = (detail: string) => ({ status: 'waiting', detail, state, retryAfter: LOOK_EVERY_SECONDS } as const);
  if (live.size > 0) return waiting(`leased: ${list([...live])}`);
  if (state.seconds < LEASE_SECONDS) return waiting(`lapsed, but may yet be renewed: ${list(lapsed)}`);

  const { leases } = await setCordon(cordon, true);
  return digest(leases) === state.lapsed ? { status: 'done', detail: `lapsed: ${list(lapsed)}` } : waiting('the leases changed at the last moment');
}
