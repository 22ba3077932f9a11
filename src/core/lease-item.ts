/**
 * An instance's item in the lease table. Times are seconds since the epoch.
 *
 * The shell client writes these names too, and running instances keep the client they started with, so none may change.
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
} as const;

/** Each lease is an attribute of its own, so that one write can create the item and take the lease. Its value is when it lapses. */
export const LEASE_PREFIX = 'lease:';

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

export interface LeaseItem {
  readonly leases: readonly Lease[];
  readonly cordon?: Cordon;
}

/** An item as DynamoDB sends it. */
export type StoredItem = Readonly<Record<string, { readonly S?: string; readonly N?: string; readonly BOOL?: boolean } | undefined>>;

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
  const by = stored[ITEM.cordon]?.S;
  if (by === undefined) return { leases };
  return { leases, cordon: { by, at: Number(stored[ITEM.cordonedAt]?.N ?? 0), spotWarning: stored[ITEM.spotWarning]?.BOOL === true } };
}

/** `now` is in milliseconds. */
export function liveLeases({ leases }: LeaseItem, now: number): Lease[] {
  return leases.filter(({ until }) => until * 1000 > now);
}
