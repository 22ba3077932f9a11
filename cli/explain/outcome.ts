import type { Request } from '../../src/core/request';
import type { Fact } from '../../src/core/signal-settings';

/** `held`: some of what was asked stays. `unknown`: something that the answer depends on was not read. */
export type Result = 'goes' | 'held' | 'unknown';

/** What the termination policies make of a request: our rules, the user's own code, or predefined policies. */
export interface Outcome {
  /** What the function returns. Absent if that cannot be told from here. */
  readonly answer?: readonly string[];
  readonly result: Result;
  /** Who goes. Absent if nothing can be said. If `isTie`, the next policies choose among them. */
  readonly choice?: { readonly ids: readonly string[]; readonly isTie: boolean };
  /** A sentence that the choice depends on, where something was not read. */
  readonly proviso?: string;
  /** A clause that says what keeps capacity back. */
  readonly obstacle?: string;
  /** For each instance that was judged, best-ranked first. */
  readonly verdicts: ReadonlyArray<{ readonly id: string; readonly verdict: string; readonly reason: string }>;
  /** What would hold an instance that was not judged. */
  holdOf?(id: string): string | undefined;
  /** Facts by instance id, under a name of their own for each signal. */
  readonly signals: ReadonlyArray<{ name: string; kind: string; facts: ReadonlyMap<string, Fact> }>;
  readonly rules: readonly string[];
  /** What could not be read, each with its fix. */
  readonly errors: readonly string[];
  /** Further sentences about the choice. */
  readonly remarks: readonly string[];
}

/** Where there is no function, or none that can be read or run. */
export function undecided(
  { candidates }: Request,
  reason: string,
  outcome: Pick<Outcome, 'result'> & Partial<Outcome>,
): Outcome {
  const verdicts = candidates.map(({ id }) => ({ id, verdict: 'offered', reason }));
  return { verdicts, signals: [], rules: [], errors: [], remarks: [], ...outcome };
}
