/**
 * One run for each lifecycle action, whether an event, the sweep or a Spot warning finds it.
 *
 * To claim an action is to start the instance's next execution. Step Functions lets only one caller take a name, and
 * all callers pick the same one. The token cannot be the name, because only events have it.
 */
import { executionName, type Executions } from './executions';
import { newRun, type Claim, type Run } from './run';

/** One of an instance's executions. */
export interface Pass {
  readonly number: number;
  readonly running: boolean;
  readonly claim: Claim;
}

/** Ever later passes, up to the last. Doubling and then halving takes few calls, however many there are. */
async function* searchPasses(executions: Executions, instanceId: string): AsyncIterable<Pass> {
  for (let used = 0, free = Infinity; free - used > 1;) {
    const number = free === Infinity ? Math.max(1, used * 2) : Math.floor((used + free) / 2);
    const found = await executions.find(executionName(instanceId, number));
    if (found) yield { ...found, number: used = number };
    else free = number;
  }
}

export async function lastPass(executions: Executions, instanceId: string): Promise<Pass | undefined> {
  let last;
  for await (const pass of searchPasses(executions, instanceId)) last = pass;
  return last;
}

/** False if the pass that follows this one exists. */
export function startAfter(executions: Executions, pass: Pass | undefined, run: Run): Promise<boolean> {
  return executions.start(executionName(run.action.instanceId, (pass?.number ?? 0) + 1), run);
}

/**
 * Starts a run, unless the action has one. Step Functions allows ten times as many starts as reads, so this tries to
 * start whenever that is safe. For an instance's first action it reads nothing.
 *
 * @param isForOtherAction whether an execution of the instance has nothing to do with this action
 */
export async function claim(
  executions: Executions,
  wanted: Claim,
  isForOtherAction: (pass: Pass) => boolean | Promise<boolean>,
): Promise<'started' | 'taken'> {
  const run = newRun(wanted);
  if (await startAfter(executions, undefined, run)) return 'started';
  for await (const pass of searchPasses(executions, wanted.action.instanceId)) {
    if (!await isForOtherAction(pass)) break;
    if (await startAfter(executions, pass, run)) return 'started';
  }
  return 'taken';
}
