/**
 * Policies share nothing, so they run side by side, each in a process of its own.
 * Threads would not fit under a `ulimit -v` of 2 GB: each reserves 400 MB of address space.
 *
 * Load this with `import()`: it is then a bundle file of its own, and the entry of each process.
 */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import { CliError, EXIT } from '../errors';
import { simulate, type Outcome } from './model/outcome';
import type { Contender, Scenario } from './model/scenario';

/** Each holds a copy of the scenario's jobs. */
const MOST_PROCESSES = 4;

interface Task {
  readonly scenario: Scenario;
  /** Which of the scenario's policies to run. */
  readonly place: number;
}

/** The share that is done, and at last the outcome. */
type Report = number | Outcome;

/** A drain hook takes longest to simulate, and a function next longest. */
const effortOf = ({ drain, rules }: Contender) => (drain ? 2 : 0) + (rules ? 1 : 0);

async function runInProcess(task: Task, onReport: (report: Report) => void): Promise<void> {
  const child = fork(__filename, { serialization: 'advanced' }).on('message', onReport);
  // The task cannot be sent only if the process has ended, and its end says why.
  child.send(task, () => {});
  const [status, signal] = await once(child, 'close');
  const what = `The simulation of "${task.scenario.contenders[task.place].name}"`;
  if (signal) throw new CliError(`${what} was ended by ${signal}`, 'If memory ran out, allow more or use fewer jobs');
  if (status !== EXIT.ok) throw new Error(`${what} failed with the error above.`);
}

/** `onProgress` is given the share of all the work that is done. */
export async function simulateAll(scenario: Scenario, onProgress: (done: number) => void): Promise<Outcome[]> {
  const { contenders } = scenario;
  const shares = contenders.map(() => 0);
  const outcomes: Outcome[] = [];
  const run = (place: number) => runInProcess({ scenario, place }, (report) => {
    if (typeof report === 'number') shares[place] = report;
    else outcomes[place] = report;
    onProgress(shares.reduce((sum, share) => sum + share) / shares.length);
  });
  // The slowest policy starts first and has a core to itself, so that the others finish beside it.
  const slowestFirst = [...contenders.keys()].sort((a, b) => effortOf(contenders[b]) - effortOf(contenders[a]));
  await pMap(slowestFirst, run, { concurrency: Math.min(MOST_PROCESSES, availableParallelism()) });
  return outcomes;
}

/** Ends this process if the command that started it has gone. */
function send(report: Report): Promise<void> {
  return new Promise((resolve) => process.send!(report, (error: Error | null) => (error ? process.exit() : resolve())));
}

if (require.main === module) {
  process.once('message', async ({ scenario, place }: Task) => {
    await send(await simulate(scenario, scenario.contenders[place], { onProgress: send }));
  });
}
