import type { Situation } from './situation';

export interface Ranked {
  readonly id: string;
  /** One number for each preference; lower goes first. */
  readonly rank: readonly number[];
}

/** A fact that is not a value sorts last. */
export function ranker({ settings, facts }: Situation): (id: string) => number[] {
  return (id) => settings.prefer.map(({ order, signal }) => {
    const fact = facts[signal].get(id);
    if (typeof fact !== 'number') return Infinity;
    return order === 'lowest' ? fact : -fact;
  });
}

/** Zero for a tie. */
export function byPreference(a: Ranked, b: Ranked): number {
  for (let n = 0; n < a.rank.length; n++) {
    if (a.rank[n] !== b.rank[n]) return a.rank[n] < b.rank[n] ? -1 : 1;
  }
  return 0;
}

export function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function byPreferenceThenId(a: Ranked, b: Ranked): number {
  return byPreference(a, b) || byText(a.id, b.id);
}
