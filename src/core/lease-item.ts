/**
 * An instance's item in the lease table. Times are seconds since the epoch.
 *
 * The agent writes these names too, and running instances keep the script they started with, so none may change.
 */
export const LEASE_FORMAT = 1;

export const ITEM = {
  /** The partition key: the instance's ARN, which is what IAM can hold an instance to. */
  key: 'instance',
  format: 'format',
  /** The table's time to live. */
  expires: 'expires',
  /** Present while no job may start. Names the drain that set it. */
  cordon: 'cordon',
  /** When that drain last looked. */
  cordonedAt: 'cordonedAt',
  /** The drain follows a Spot warning, so the instance may still be in service. */
  spotWarning: 'spotWarning',
  /** The drain has stopped waiting for lapsed leases, so their names admit no job either. */
  closed: 'closed',
  /** The agent's hints. */
  jobs: 'jobs',
  names: 'names',
  idleSince: 'idleSince',
} as const;

/** A lease is an attribute whose value is when it lapses. So one write can create the item and take the lease. */
export const LEASE_PREFIX = 'lease:';

/** The agent holds this one lease for all the jobs on its instance. It is no job itself. */
export const AGENT_LEASE = '#agent';

/** The pace of `client/scale-in-lease.sh`, in seconds. A test holds the two equal. */
export const AGENT_SECONDS = {
  /** Between two turns. Each reads instance metadata, writes the gate and reads the leases. */
  turn: 2,
  /** At least this long between two reads of the table, which it makes only while leaving or cordoned. */
  read: 5,
  /** At least this long between two writes, when the hints have changed. */
  hint: 11,
  /** Between two writes otherwise. */
  renew: 60,
  /** How long the gate stays valid after it is written. */
  gate: 60,
} as const;

export const LEASE_SECONDS = 300;
/** An item outlives its last write by this much, which is more than the longest lease and the longest drain. */
export const ITEM_SECONDS = 3 * 86_400;

export interface Cordon {
  readonly by: string;
  readonly at: number;
  readonly spotWarning: boolean;
}

export interface Lease {
  readonly name: string;
  readonly until: number;
}

/** What the agent said of its instance when it last renewed its lease. No drain goes by these. */
export interface AgentHints {
  readonly jobs: number;
  /** The first few jobs. */
  readonly names: readonly string[];
  /** When the last job ended, or the gate opened. */
  readonly idleSince: number;
}

export interface LeaseItem {
  /** The agent's own is among them. */
  readonly leases: readonly Lease[];
  /** Absent if no agent has written to the item. They stay after it has given up its lease. */
  readonly hints?: AgentHints;
  readonly cordon?: Cordon;
  /** When a lease was last taken or renewed, or a cordon set or lifted. */
  readonly writtenAt?: number;
}

interface StoredValue {
  readonly S?: string;
  readonly N?: string;
  readonly BOOL?: boolean;
}

/** An item as DynamoDB sends it. */
export type StoredItem = Readonly<Record<string, StoredValue | undefined>>;

const NAMES_IN_A_LIST = 3;

function parseHints(stored: StoredItem): AgentHints | undefined {
  const jobs = stored[ITEM.jobs]?.N;
  if (jobs === undefined) return undefined;
  const names = stored[ITEM.names]?.S;
  return { jobs: Number(jobs), names: names ? names.split(', ') : [], idleSince: Number(stored[ITEM.idleSince]?.N) };
}

function parseCordon(stored: StoredItem): Cordon | undefined {
  const by = stored[ITEM.cordon]?.S;
  if (by === undefined) return undefined;
  return { by, at: Number(stored[ITEM.cordonedAt]?.N ?? 0), spotWarning: stored[ITEM.spotWarning]?.BOOL === true };
}

/** Throws on what it cannot understand, since that may be a lease. */
export function parseItem(stored: StoredItem): LeaseItem {
  const unreadable = (problem: string) => new Error(`The lease item of ${stored[ITEM.key]?.S} ${problem}`);
  const format = Number(stored[ITEM.format]?.N ?? LEASE_FORMAT);
  if (format !== LEASE_FORMAT) throw unreadable(`has format ${format}, and this release reads format ${LEASE_FORMAT}. Upgrade cdk-scale-in.`);

  const leases = Object.keys(stored).filter((attribute) => attribute.startsWith(LEASE_PREFIX)).map((attribute) => {
    const until = Number(stored[attribute]!.N);
    if (Number.isNaN(until)) throw unreadable(`has no number in ${attribute}. Remove that attribute.`);
    return { name: attribute.slice(LEASE_PREFIX.length), until };
  });
  const expires = stored[ITEM.expires]?.N;
  const writtenAt = expires === undefined ? undefined : Number(expires) - ITEM_SECONDS;
  return { leases, hints: parseHints(stored), cordon: parseCordon(stored), writtenAt };
}

/** Here and below, `now` is in milliseconds. */
const isLive = ({ until }: Lease, now: number) => until * 1000 > now;
const isAgents = ({ name }: Lease) => name === AGENT_LEASE;

export function liveLeases({ leases }: LeaseItem, now: number): Lease[] {
  return leases.filter((lease) => isLive(lease, now));
}

/** Whether the instance has an agent that holds no live lease, so that nobody knows what runs there. */
export function isAgentSilent(item: LeaseItem, now: number): boolean {
  const lease = item.leases.find(isAgents);
  return lease ? !isLive(lease, now) : item.hints !== undefined;
}

/** `Signal.leases`: the agent's jobs, and the live leases that workers keep in the table themselves. */
export function countJobs(item: LeaseItem, now: number): number | 'missing' {
  if (isAgentSilent(item, now)) return 'missing';
  return (item.hints?.jobs ?? 0) + item.leases.filter((lease) => isLive(lease, now) && !isAgents(lease)).length;
}

/** `Signal.idleTime`. Only the agent knows when a job last ended. */
export function idleSeconds(item: LeaseItem, now: number): number | 'missing' {
  const jobs = countJobs(item, now);
  if (jobs !== 0) return jobs === 'missing' ? jobs : 0;
  return item.hints?.idleSince ? Math.max(0, Math.floor(now / 1000 - item.hints.idleSince)) : 'missing';
}

/** Names the work that some of an item's leases stand for, as in `build-1, build-2, run and 4 more`. */
export function describeLeases(leases: readonly Lease[], hints: AgentHints | undefined): string {
  const names = leases.filter((lease) => !isAgents(lease)).map(({ name }) => name);
  let count = names.length;
  if (leases.some(isAgents)) {
    names.push(...hints?.names.length ? hints.names : ['the agent']);
    count += hints?.jobs || 1;
  }
  const shown = names.sort().slice(0, NAMES_IN_A_LIST);
  return shown.join(', ') + (count > shown.length ? ` and ${count - shown.length} more` : '');
}
