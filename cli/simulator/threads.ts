/**
 * Policies share nothing, so they run side by side in threads.
 * Load this with `import()`: it is then a bundle file of its own, and the entry of each thread.
 */
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import pMap from 'p-map';
import { simulate, type Outcome } from './model/outcome';
import type { Contender, Scenario } from './model/scenario';

/** A thread reserves address space that it never uses. These two keep a run inside a `ulimit -v` of 2 GB. */
const MOST_THREADS = 4;
const RESOURCE_LIMITS = { codeRangeSizeMb: 16 };

/** A drain hook takes longest to simulate, and a function next longest. */
const effortOf = ({ drain, rules }: Contender) => (drain ? 2 : 0) + (rules ? 1 : 0);

/** `onProgress` is given the share of all the work that is done. */
export async function simulateAll(scenario: Scenario, onProgress: (done: number) => void): Promise<Outcome[]> {
  const { contenders } = scenario;
  const shares = contenders.map(() => 0);
  const outcomes: Outcome[] = [];
  const inThread = (place: number) => new Promise((resolve, reject) => {
    new Worker(__filename, { workerData: { scenario, place }, resourceLimits: RESOURCE_LIMITS })
      .on('error', reject)
      .on('exit', resolve)
      .on('message', (message: number | Outcome) => {
        if (typeof message === 'number') shares[place] = message;
        else outcomes[place] = message;
        onProgress(shares.reduce((sum, share) => sum + share) / shares.length);
      });
  });
  // The slowest policy starts first and has a core to itself, so that the others finish beside it.
  const slowestFirst = [...contenders.keys()].sort((a, b) => effortOf(contenders[b]) - effortOf(contenders[a]));
  await pMap(slowestFirst, inThread, { concurrency: Math.min(MOST_THREADS, availableParallelism()) });
  return outcomes;
}

if (!isMainThread) {
  const { scenario, place } = workerData as { scenario: Scenario; place: number };
  const send = (message: number | Outcome) => parentPort!.postMessage(message);
  void simulate(scenario, scenario.contenders[place], { onProgress: send }).then(send);
}
