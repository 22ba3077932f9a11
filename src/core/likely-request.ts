/** The request that Auto Scaling would send to a policy function, by its documented rules. */
import { poolsOf, type Balance } from './balance';
import { SPOT, type Candidate, type Request } from './request';

/** Auto Scaling cuts a longer list off, and sends no second page. */
const MAX_CANDIDATES = 30_000;

export interface Weighted extends Candidate {
  readonly weight: number;
}

export interface Termination<Instance extends Weighted> {
  readonly groupName: string;
  readonly cause: string;
  /** How much has to go, in the group's units. */
  readonly capacity: number;
  /** Those that Auto Scaling may offer: in service, healthy and without scale-in protection. */
  readonly available: readonly Instance[];
  /** Of all that are in service, available or not. It is not changed. */
  readonly balance: Balance;
  /** Which of several equally full zones is asked first, counted in name order. Default: the first. */
  readonly turn?: number;
}

/** Asks for one unit at a time: of the purchase option that keeps the ratio, and then of the fullest zone. */
export function likelyRequest<Instance extends Weighted>(
  { groupName, cause, capacity, available, balance: before, turn = 0 }: Termination<Instance>,
): Request & { readonly candidates: Instance[] } {
  const balance = before.copy();
  const pools = poolsOf(available).map((pool) => ({
    ...pool,
    capacity: pool.instances.reduce((sum, { weight }) => sum + weight, 0),
    asked: 0,
    isOffered: false,
  }));
  for (let unit = 0; unit < capacity; unit++) {
    const fullest = balance.toCut(pools.filter((pool) => pool.asked < pool.capacity));
    if (fullest.length === 0) break;
    // Zones that are equally full are all offered, though only one of them is asked.
    for (const pool of fullest) pool.isOffered = true;
    const pool = fullest[turn % fullest.length];
    pool.asked++;
    balance.add(pool, -1);
  }

  // On a large fleet `concat` is several times as fast as `flatMap`.
  const offered = ([] as Instance[]).concat(...pools.filter((pool) => pool.isOffered).map((pool) => pool.instances));
  const hasMore = offered.length > MAX_CANDIDATES;
  return {
    groupName,
    cause,
    asked: pools.filter(({ asked }) => asked > 0).map(({ zone, market, asked }) => ({ zone, market, capacity: asked })),
    candidates: hasMore ? offered.slice(0, MAX_CANDIDATES) : offered,
    hasMore,
    ignored: 0,
  };
}

/** A request as Auto Scaling words it. `parseRequest` is the way back. */
export function eventOf({ groupName, cause, asked, candidates, hasMore }: Request, groupArn: string): object {
  const placeOf = (zone: string, market: string) =>
    ({ AvailabilityZone: zone, InstanceMarketOption: market === SPOT ? 'spot' : 'on-demand' });
  return {
    AutoScalingGroupARN: groupArn,
    AutoScalingGroupName: groupName,
    CapacityToTerminate: asked.map(({ zone, market, capacity }) => ({ ...placeOf(zone, market), Capacity: capacity })),
    Instances: candidates.map(({ id, zone, type, market }) =>
      ({ InstanceId: id, InstanceType: type, ...placeOf(zone, market) })),
    Cause: cause,
    ...(hasMore && { HasMoreInstances: true }),
  };
}
