/** Auto Scaling's request, read without trusting its shape: what cannot be understood is left out, and so stays. */

export const CAUSES = ['SCALE_IN', 'INSTANCE_REFRESH', 'MAX_INSTANCE_LIFETIME', 'REBALANCE'];
export const ON_DEMAND = 'ondemand';
export const SPOT = 'spot';

export interface Candidate {
  readonly id: string;
  readonly zone: string;
  /** The purchase option, in lower case without punctuation. */
  readonly market: string;
  readonly type: string;
}

export interface Ask {
  readonly zone: string;
  readonly market: string;
  readonly capacity: number;
}

export interface Request {
  readonly groupName: string;
  readonly cause: string;
  readonly asked: readonly Ask[];
  /** No id appears twice. */
  readonly candidates: readonly Candidate[];
  readonly hasMore: boolean;
  /** Rows of the request that were left out. */
  readonly ignored: number;
}

// Ids go into EC2 filters, where `*` and `?` are wildcards.
const INSTANCE_ID = /^[\w-]{1,64}$/;

type Fields = Readonly<Record<string, unknown>>;
const fields = (value: unknown) => (typeof value === 'object' && value !== null ? value : {}) as Fields;
const rows = (value: unknown) => (Array.isArray(value) ? value.map(fields) : []);
const text = (value: unknown) => (typeof value === 'string' ? value : '');
const marketOf = (value: unknown) => text(value).toLowerCase().replace(/[^a-z0-9]/g, '');
const placeOf = (row: Fields) => ({ zone: text(row.AvailabilityZone), market: marketOf(row.InstanceMarketOption) });

export function parseRequest(event: unknown): Request {
  const request = fields(event);
  const askRows = rows(request.CapacityToTerminate);
  const asked = askRows.flatMap((row) => {
    const capacity = typeof row.Capacity === 'number' ? row.Capacity : Number(text(row.Capacity) || NaN);
    if (!(capacity >= 0 && capacity < Infinity)) return [];
    return [{ ...placeOf(row), capacity: Math.floor(capacity) }];
  });

  const instanceRows = rows(request.Instances);
  const byId = new Map<string, Candidate>();
  const contradicted = new Set<string>();
  for (const row of instanceRows) {
    const id = text(row.InstanceId);
    if (!INSTANCE_ID.test(id)) continue;
    const { zone, market } = placeOf(row);
    const candidate = { id, zone, market, type: text(row.InstanceType) };
    if (byId.has(id) && JSON.stringify(byId.get(id)) !== JSON.stringify(candidate)) contradicted.add(id);
    byId.set(id, candidate);
  }
  for (const id of contradicted) byId.delete(id);

  return {
    groupName: text(request.AutoScalingGroupName),
    cause: text(request.Cause),
    asked,
    candidates: [...byId.values()],
    hasMore: Boolean(request.HasMoreInstances),
    ignored: askRows.length - asked.length + instanceRows.length - byId.size,
  };
}

export function totalAsked(request: Request): number {
  return request.asked.reduce((sum, ask) => sum + ask.capacity, 0);
}

/** First the candidates of the pools that were asked, then those that could go in their place, then the rest. */
export function idsByRelevance({ asked, candidates }: Request): string[] {
  const zonesByMarket = new Map<string, Set<string>>();
  for (const { market, zone, capacity } of asked) {
    if (capacity > 0) zonesByMarket.getOrInsert(market, new Set()).add(zone);
  }
  const [home, standIns, rest]: string[][] = [[], [], []];
  for (const { id, market, zone } of candidates) {
    const zones = zonesByMarket.get(market);
    (zones?.has(zone) ? home : zones ? standIns : rest).push(id);
  }
  return home.concat(standIns, rest);
}
