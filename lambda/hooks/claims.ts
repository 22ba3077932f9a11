/**
 * One run for each lifecycle action, whether an event, the sweep or a Spot warning finds it.
 *
 * To claim an action is to start the instance's next execution. Step Functions lets only one caller take a name, and
 * all callers pick the same one. The token cannot be the name, because only events have it.
 */
import { executionName, type Executions } from './executions';
import { newRun, type Claim, type Run } from './run';

/** An instance's newest execution. */
export interface LastClaim {
  readonly pass: number;
  readonly running: boolean;
  readonly claim: Claim;
}

/** Doubling and then halving finds it in few calls, however often a warm instance has been reused. */
export async function lastClaim(executions: Executions, instanceId: string): Promise<LastClaim | undefined> {
  let last: LastClaim | undefined;
  for (let used = 0, free = Infinity; free - used > 1;) {
    const pass = free === Infinity ? Math.max(1, used * 2) : Math.floor((used + free) / 2);
    const found = await executions.find(executionName(instanceId, pass));
    if (found) [used, last] = [pass, { ...found, pass }];
    else free = pass;
  }
  return last;
}

/** False if someone else has started that execution since `last` was read. */
export function startAfter(executions: Executions, last: LastClaim | undefined, run: Run): Promise<boolean> {
  return executions.start(executionName(run.action.instanceId, (last?.pass ?? 0) + 1), run);
}

/**
 * Starts a run, unless the action has one. For an instance's first action that takes one call.
 *
 * @param isForOtherAction whether the instance's newest execution has nothing to do with this action
 */
export async function claim(
  executions: Executions,
  wanted: Claim,
  isForOtherAction: (last: LastClaim) => boolean | Promise<boolean>,
): Promise<'started' | 'taken'> {
  const run = newRun(wanted);
  if (await startAfter(executions, undefined, run)) return 'started';
  const last = await lastClaim(executions, wanted.action.instanceId);
  return last && await isForOtherAction(last) && await startAfter(executions, last, run) ? 'started' : 'taken';
}

type RunningNames = { running(): Promise<string[]> };
export type { RunningNames as Executions };

export async function claimedInstances({ running }: RunningNames): Promise<Set<string>> {
  return new Set((await running()).map((name) => name.replace(/-\d+$/, '')));
}
