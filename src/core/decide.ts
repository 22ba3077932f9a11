import { budgetLeft, mayMove, otherMembers, UNKNOWN_MARKET, weigher } from './members';
import { Pools, type Entry, type Pool } from './pool';
import { NOT_EXAMINED, protectionCheck, type Hold } from './protections';
import { byPreference, byPreferenceThenId, byText, ranker } from './ranking';
import type { Candidate } from './request';
import type { Situation } from './situation';

/**
 * - `chosen`: in the answer, and goes.
 * - `tied`: in the answer with its equals; the fallback policies pick among them.
 * - `not-needed`: may go, but others go first.
 * - `over-budget`: would go but for `maxTerminating`.
 */
export type VerdictKind = 'chosen' | 'tied' | 'not-needed' | 'over-budget' | Hold['verdict'];

export interface Verdict extends Candidate {
  readonly offered: boolean;
  readonly verdict: VerdictKind;
  readonly reason: string;
}

export interface Decision {
  /** The ids to return to Auto Scaling. In a dry run, every candidate. */
  readonly answer: string[];
  /** The ids that the rules chose, best first. */
  readonly chosen: string[];
  /** One for each candidate, then for each other member that a shortfall reached. Made on demand. */
  verdicts(): Verdict[];
  /** The rules keep back some of the capacity that was asked for. */
  readonly short: boolean;
  /** Capacity that may move to other members, and that no eligible instance covers. */
  readonly unplaced: number;
  /** Instances whose unread protections could still change the answer, most urgent first. Made on demand. */
  pending(): string[];
}

const NO_MARKET: Hold = { verdict: 'unavailable', reason: 'purchase option could not be read' };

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
  // As at home: where every instance outweighs the room, the single best goes.
  if (room > 0 && room === capacity && donors.length > 0 && fullest(donors).take(Infinity)) return 0;
  return room;
}

function fullest(pools: readonly Pool[]): Pool {
  return pools.reduce((a, b) => ((b.left - a.left || byText(a.zone, b.zone)) > 0 ? b : a));
}

/** The best of each pool first, so that one wave of reads serves them all. */
function byUrgency(lists: Entry[][]): string[] {
  const ranked = lists.map((list) => list.sort(byPreferenceThenId));
  const ids: string[] = [];
  for (let place = 0; ranked.some((list) => place < list.length); place++) {
    for (const list of ranked) if (place < list.length) ids.push(list[place].id);
  }
  return ids;
}

/** Who goes, and a verdict with a reason for everyone. Pure. */
export function decide(situation: Situation): Decision {
  const { settings, request, spot } = situation;
  const [holdOf, rankOf, weightOf, budget] = [protectionCheck(situation), ranker(situation), weigher(situation), budgetLeft(situation)];
  const entries: Entry[] = [];
  const enter = (pools: Pools, candidate: Candidate, isOffered: boolean) => {
    const { id, zone, market, type } = candidate;
    let hold = holdOf(id);
    if (market === UNKNOWN_MARKET && hold?.verdict !== 'protected') hold = spot?.has(id) ? NO_MARKET : NOT_EXAMINED;
    const { first, later } = rankOf(id);
    const entry = { id, zone, market, type, offered: isOffered, hold, first, later, weight: weightOf?.(candidate) ?? 1, place: -1 };
    entries.push(entry);
    pools.of(candidate).add(entry);
  };

  const offered = new Pools();
  for (const candidate of request.candidates) enter(offered, candidate, true);
  for (const ask of request.asked) offered.of(ask).asked += ask.capacity;
  offered.all.forEach((pool) => pool.fill());

  const others = new Pools();
  const donors = new Set<Pool>();
  const move = (to: Pools, moving: Array<[string, number]>) => moving.flatMap(([market, capacity]): Array<[string, number]> => {
    if (capacity === 0) return [];
    to.in(market).concat(to.in(UNKNOWN_MARKET)).forEach((pool) => donors.add(pool));
    const rest = spread(capacity, to.in(market));
    return rest > 0 ? [[market, rest]] : [];
  });
  const markets = mayMove(situation) ? offered.markets : [];
  let unplaced = move(offered, markets.map((market) => [market, offered.in(market).reduce((sum, pool) => sum + pool.shortfall, 0)]));
  if (unplaced.length > 0) {
    for (const member of otherMembers(situation)) enter(others, member, false);
    unplaced = move(others, unplaced);
  }

  const pools = offered.all.concat(others.all);
  const breaksTies = weightOf !== undefined || budget !== undefined;
  const taken = pools.flatMap((pool) => pool.taken);
  const certain = breaksTies ? taken : pools.flatMap((pool) => pool.certain);
  const tied = certain.length === 0;
  const wanted = (tied ? pools.flatMap((pool) => pool.tiedForBest) : certain).sort(byPreferenceThenId);
  const chosen = wanted.slice(0, budget).map(({ id }) => id);

  return {
    answer: settings.dryRun ? request.candidates.map(({ id }) => id) : chosen,
    chosen,
    short: chosen.length < wanted.length || taken.reduce((sum, e) => sum + e.weight, 0) < pools.reduce((sum, pool) => sum + pool.asked, 0),
    unplaced: unplaced.reduce((sum, [, capacity]) => sum + capacity, 0),
    pending: () => [offered, others].flatMap(({ all }) => byUrgency(all.map(
      (pool) => (donors.has(pool) ? pool.unread : pool.contenders(breaksTies ? byPreferenceThenId : byPreference)),
    ))),
    verdicts: () => {
      wanted.forEach((entry, place) => (entry.place = place));
      const reasons = {
        chosen: settings.prefer.length > 0 ? 'best-ranked of those that may go' : 'nothing protects it',
        tied: 'tied for best; the fallback policies choose',
        'not-needed': 'may go, but is not needed now',
        'over-budget': situation.members ? `maxTerminating ${settings.maxTerminating} is used up` : 'maxTerminating: the group could not be read',
      };
      return entries.map((entry) => {
        const { id, zone, market, type, hold, place } = entry;
        const outcome = place < 0 ? 'not-needed' : place >= chosen.length ? 'over-budget' : tied ? 'tied' : 'chosen';
        return { id, zone, market, type, offered: entry.offered, verdict: hold?.verdict ?? outcome, reason: hold?.reason ?? reasons[outcome] };
      });
    },
  };
}
