import { setTimeout as sleep } from 'node:timers/promises';

/** Far longer than any wait takes. It only turns a hang into a message. */
const PATIENCE_MS = 300_000;

/** Looks until the result is truthy, and returns it. */
export async function until<Result>(what: string, look: () => Result | Promise<Result>, everyMs = 250) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(everyMs)) {
    const result = await look();
    if (result) return result as Exclude<NonNullable<Result>, false>;
  }
  throw new Error(`Gave up waiting until ${what}`);
}
