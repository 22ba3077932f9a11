/**
 * Policies share nothing, so they run side by side in threads.
 * Load this with `import()`: it is then a bundle file of its own, and the entry of each thread.
 */
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import pMap from 'p-map';
import { simulate, type Outcome } from './model/outcome';
import type { Scenario } from './model/scenario';

/** A thread reserves address space that it never uses. These two keep a run inside a `ulimit -v` of 2 GB. */
const MOST_THREADS = 4;
const RESOURCE_LIMITS = { codeRangeSizeMb: 16 };

/** `onProgress` is given the share of all the work that is done. */
export function simulateAll(scenario: Scenario, onProgress: (done: number) => void): Promise<Outcome[]> {
  const shares = scenario.contenders.map(() => 0);
  const inThread = (_: unknown, place: number) => new Promise<Outcome>((resolve, reject) => {
    let outcome: Outcome;
    new Worker(__filename, { workerData: { scenario, place }, resourceLimits: RESOURCE_LIMITS })
      .on('error', reject)
      .on('exit', () => resolve(outcome))
      .on('message', (message: number | Outcome) => {
        if (typeof message === 'number') shares[place] = message;
        else outcome = message;
        onProgress(shares.reduce((sum, share) => sum + share) / shares.length);
      });
  });
  return pMap(scenario.contenders, inThread, { concurrency: MOST_THREADS });
}

if (!isMainThread) {
  const { scenario, place } = workerData as { scenario: Scenario; place: number };
  const send = (message: number | Outcome) => parentPort!.postMessage(message);
  void simulate(scenario, scenario.contenders[place], { onProgress: send }).then(send);
}
