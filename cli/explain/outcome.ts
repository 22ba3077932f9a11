import type { Fact } from '../../src/core/signal-settings';

/** What a policy function makes of a request, whether it runs our rules or the user's own code. */
export interface Outcome {
  /** What the function returns. Absent if that cannot be told from here. */
  readonly answer?: readonly string[];
  /** One of the words in `Result`, for scripts. */
  readonly result: Result;
  /** For each instance that the function judged, best-ranked first. */
  readonly verdicts: ReadonlyArray<{ readonly id: string; readonly verdict: string; readonly reason: string }>;
  /** Facts by instance id, under a name of their own for each signal. */
  readonly signals: ReadonlyArray<{ readonly name: string; readonly kind: string; readonly facts: ReadonlyMap<string, Fact> }>;
  readonly rules: readonly string[];
  /** What could not be read, each with its fix. */
  readonly errors: readonly string[];
  /** The answer in words. */
  readonly summary: readonly string[];
}

/** `held`: some of what was asked stays. `unknown`: something that the answer depends on was not read. */
export type Result = 'goes' | 'held' | 'unknown';
