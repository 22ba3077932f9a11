/** Shares the capacity that Auto Scaling asked for among the instances that nothing holds. */
import { mayMove, otherMembers, UNKNOWN_MARKET, weigher } from './members';
import { Pools, totalWeight, type Entry, type Pool } from './pool';
import { isCertain, NOT_EXAMINED, type Hold, type HoldCheck } from './protections';
import { byPreference, byPreferenceThenId, byText, ranker } from './ranking';
import { totalAsked, type Candidate } from './request';
import type { Situation } from './situation';
import { interleave } from './lists';

export interface Selection {
  /** The candidates, and then the other members that a shortfall reached. */
  readonly entries: readonly Entry[];
  /** Those that the rules want gone, best first. */
  readonly wanted: readonly Entry[];
  /** They are all equally good, and the fallback policies pick among them. */
  readonly tied: boolean;
  /** Too few instances may go to cover what was asked. */
  readonly short: boolean;
  /** Capacity that may move to other members, and that no eligible instance covers. */
  readonly unplaced: number;
  /** Instances whose unread protections could still change the selection, most urgent first. */
  pending(): Entry[];
}

/** Capacity by purchase option. */
type Shortfalls = Array<[market: string, capacity: number]>;

const NO_MARKET: Hold = { verdict: 'unavailable', reason: 'purchase option could not be read' };

function fullest(pools: readonly Pool[]): Pool {
  return pools.reduce((a, b) => ((b.left - a.left || byText(a.zone, b.zone)) > 0 ? b : a));
}

/** Takes `capacity` one instance at a time from the pool with the most left, and returns what remains. */
function spread(capacity: number, donors: readonly Pool[]): number {
  let room = capacity;
  let open = donors;
  while (room > 0 && open.length > 0) {
    const donor = fullest(open);
    const entry = donor.take(room);
    if (entry) room -= entry.weight;
    else open = open.filter((pool) => pool !== donor);
  }
  donors.forEach((pool) => pool.rewind());
  // If every instance weighs more than the capacity still to cut, take the best one anyway, as `Pool.fill` does.
  if (room > 0 && room === capacity && donors.length > 0 && fullest(donors).take(Infinity)) return 0;
  return room;
}

/** With `limitsCount`, the answer may not hold more instances than are to go, so no tie is left open. */
export function select(situation: Situation, holdOf: HoldCheck, limitsCount: boolean): Selection {
  const { request, spot } = situation;
  const [rankOf, weightOf] = [ranker(situation), weigher(situation)];
  const entries: Entry[] = [];
  const enter = (pools: Pools, candidate: Candidate, offered: boolean) => {
    const { id, zone, market, type } = candidate;
    let hold = holdOf(id);
    if (market === UNKNOWN_MARKET && !(hold && isCertain(hold))) hold = spot?.has(id) ? NO_MARKET : NOT_EXAMINED;
    const { first, later } = rankOf(id);
    const weight = weightOf?.(candidate) ?? 1;
    const entry = { id, zone, market, type, offered, hold, first, later, weight, place: -1 };
    entries.push(entry);
    pools.of(candidate).add(entry);
  };
  const donors = new Set<Pool>();
  const move = (shortfalls: Shortfalls, to: Pools) => shortfalls.flatMap(([market, capacity]): Shortfalls => {
    if (capacity === 0) return [];
    to.in(market).concat(to.in(UNKNOWN_MARKET)).forEach((pool) => donors.add(pool));
    const rest = spread(capacity, to.in(market));
    return rest > 0 ? [[market, rest]] : [];
  });

  // Each pool gives what it was asked for.
  const offered = new Pools();
  for (const candidate of request.candidates) enter(offered, candidate, true);
  for (const ask of request.asked) offered.of(ask).asked += ask.capacity;
  offered.all.forEach((pool) => pool.fill());

  // What it cannot give comes from candidates in other zones, and then from members that were not offered.
  const shortfallOf = (market: string) => offered.in(market).reduce((sum, pool) => sum + pool.shortfall, 0);
  let unplaced = mayMove(situation)
    ? move(
        offered.markets.map((market) => [market, shortfallOf(market)]),
        offered,
      )
    : [];
  const others = new Pools();
  if (unplaced.length > 0) {
    for (const member of otherMembers(situation)) enter(others, member, false);
    unplaced = move(unplaced, others);
  }

  const pools = offered.all.concat(others.all);
  const breaksTies = limitsCount || weightOf !== undefined;
  const taken = pools.flatMap((pool) => pool.taken);
  const certain = breaksTies ? taken : pools.flatMap((pool) => pool.certain);
  const tied = certain.length === 0;
  const wanted = (tied ? pools.flatMap((pool) => pool.tiedForBest) : certain).sort(byPreferenceThenId);
  wanted.forEach((entry, place) => (entry.place = place));
  const pendingIn = (pool: Pool) => {
    const unread = donors.has(pool) ? pool.unread : pool.contenders(breaksTies ? byPreferenceThenId : byPreference);
    return unread.sort(byPreferenceThenId);
  };
  return {
    entries,
    wanted,
    tied,
    short: totalWeight(taken) < totalAsked(request),
    unplaced: unplaced.reduce((sum, [, capacity]) => sum + capacity, 0),
    // The best of each pool first, so that one wave of reads serves them all.
    pending: () => interleave(offered.all.map(pendingIn)).concat(interleave(others.all.map(pendingIn))),
  };
}
