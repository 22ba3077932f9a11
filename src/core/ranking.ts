import type { Situation } from './situation';

/**
 * One number for each preference; lower goes first. The first stands apart, since it settles nearly every comparison.
 */
export interface Rank {
  readonly first: number;
  readonly later: readonly number[];
}

export interface Ranked extends Rank {
  readonly id: string;
}

const NONE: readonly number[] = [];

/** A fact that is not a value sorts last. */
export function ranker({ settings, facts }: Situation): (id: string) => Rank {
  const [first, ...later] = settings.prefer.map(({ order, signal }) => (id: string) => {
    const fact = facts[signal].get(id);
    if (typeof fact !== 'number') return Infinity;
    return order === 'lowest' ? fact : -fact;
  });
  return (id) => ({ first: first ? first(id) : 0, later: later.length > 0 ? later.map((keyOf) => keyOf(id)) : NONE });
}

/** Zero for a tie. */
export function byPreference(a: Rank, b: Rank): number {
  if (a.first !== b.first) return a.first < b.first ? -1 : 1;
  for (let n = 0; n < a.later.length; n++) {
    if (a.later[n] !== b.later[n]) return a.later[n] < b.later[n] ? -1 : 1;
  }
  return 0;
}

export function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function byPreferenceThenId(a: Ranked, b: Ranked): number {
  return byPreference(a, b) || byText(a.id, b.id);
}
