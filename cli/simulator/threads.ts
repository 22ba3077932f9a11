/** Policies share nothing, so each runs in a thread of its own. Load this with `import()`: it is then a bundle file, and each thread's entry. */
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { simulate, type Outcome } from './model/outcome';
import type { Scenario } from './model/scenario';

/** `onProgress` is given the share of all the work that is done. */
export function simulateAll(scenario: Scenario, onProgress: (done: number) => void): Promise<Outcome[]> {
  const shares = scenario.contenders.map(() => 0);
  return Promise.all(shares.map((_, place) => new Promise<Outcome>((resolve, reject) => {
    new Worker(__filename, { workerData: { scenario, place } }).on('error', reject).on('message', (message: number | Outcome) => {
      if (typeof message !== 'number') return resolve(message);
      shares[place] = message;
      onProgress(shares.reduce((sum, share) => sum + share) / shares.length);
    });
  })));
}

if (!isMainThread) {
  const { scenario, place } = workerData as { scenario: Scenario; place: number };
  const send = (message: number | Outcome) => parentPort!.postMessage(message);
  void simulate(scenario, scenario.contenders[place], { onProgress: send }).then(send);
}
