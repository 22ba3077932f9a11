import { isThrottle } from './errors';
import type { OpenRun, Ports } from './ports';

const RECENT_MS = 120_000;
/** A list that is longer costs more to read, and so counts as fresh for longer. */
const FRESH_MS_PER_RUN = 10;
const LONGEST_FRESH_MS = 30_000;
const PAUSE_AFTER_THROTTLE_MS = 10_000;

/** All the turns that one execution environment takes share a list, so that a crowd does not make a crowd of calls. */
export function sharedOpenRuns(list: () => Promise<OpenRun[]>, now: () => number): NonNullable<Ports['openRuns']> {
  let last: { at: number; freshMs: number; runs: Promise<OpenRun[]> } | undefined;
  return async (fresh) => {
    const age = now() - (last?.at ?? -Infinity);
    if (!last || age < 0 || age >= (fresh ? last.freshMs : RECENT_MS)) {
      const [at, runs] = [now(), list()];
      const freshMs = await runs.then(
        ({ length }) => Math.min(length * FRESH_MS_PER_RUN, LONGEST_FRESH_MS),
        (error) => (isThrottle(error) ? PAUSE_AFTER_THROTTLE_MS : RECENT_MS),
      );
      last = { at, freshMs, runs };
    }
    return last.runs;
  };
}
