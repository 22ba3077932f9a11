/**
 * One claim for each lifecycle action, whether an event, the sweep or a Spot warning finds it.
 *
 * A claim is a running execution named `INSTANCE-PASS`. Step Functions lets only one caller take a name, and all callers pick the same one.
 * The token cannot be the name, because only events have it.
 */
import { newRun, type Claim, type Run } from './run';

export interface Executions {
  /** False if the name is taken. */
  start(name: string, run: Run): Promise<boolean>;
  find(name: string): Promise<{ running: boolean; claim: Claim } | undefined>;
  /** The names of those that are running. */
  running(): Promise<string[]>;
}

export const spotNoteName = (instanceId: string) => `${instanceId}-spot-warning`;

/** The instances that have a claim now. */
export async function claimedInstances(executions: Executions): Promise<Set<string>> {
  return new Set((await executions.running()).map((name) => name.replace(/-\d+$/, '')));
}

/**
 * Starts a run, unless the action has one.
 *
 * @param provenOpen a heartbeat has just reached this action, so a run that holds another token is left over from an earlier pass
 */
export async function claim(executions: Executions, wanted: Claim, provenOpen: boolean): Promise<'started' | 'taken'> {
  const run = newRun(wanted);
  const nameOf = (pass: number) => `${wanted.action.instanceId}-${pass}`;
  if (await executions.start(nameOf(1), run)) return 'started';

  // Doubling and then halving finds the first free name in few calls, however often a warm instance has been reused.
  let [used, free] = [0, Infinity];
  while (free - used > 1) {
    const pass = free === Infinity ? Math.max(1, used * 2) : Math.floor((used + free) / 2);
    const found = await executions.find(nameOf(pass));
    const outdated = provenOpen && wanted.token && found?.claim.token && found.claim.token !== wanted.token;
    if (found?.running && !outdated) return 'taken';
    [used, free] = found ? [pass, free] : [used, pass];
  }
  return await executions.start(nameOf(free), run) ? 'started' : 'taken';
}

/** A running execution takes no messages, so a warning is left for it as an execution that ends at once. */
export async function leaveSpotNote(executions: Executions, warning: Claim): Promise<void> {
  await executions.start(spotNoteName(warning.action.instanceId), { ...newRun(warning), done: true });
}
