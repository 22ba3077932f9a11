import { inWorld } from '../world';

export type ClientStep = 'read the gate' | 'make the lease';

/**
 * What the installed `scale-in-lease run` does before it starts a job, in order, found by running it.
 *
 * @param edit changes the script first
 */
export async function recordClientSteps(edit = (script: string) => script): Promise<ClientStep[]> {
  const steps: ClientStep[] = [];
  await inWorld({}, async ({ machine, tryJob }) => {
    await machine.startAgent();
    machine.write('usr/local/bin/scale-in-lease', edit(machine.read('usr/local/bin/scale-in-lease')));
    // The client calls `date` just after each read of the gate.
    machine.wrap('date', 'for f in run/scale-in-lease/leases/*; do [ -e "$f" ] && echo made || echo none; done >>reads');
    if (await tryJob() !== 0 || machine.leases.length !== 1) throw new Error('The job did not run under a lease');
    const reads = machine.read('reads').trim().split('\n');
    const readsWith = (lease: string) => reads.filter((read) => read === lease).map(() => 'read the gate' as const);
    steps.push(...readsWith('none'), 'make the lease', ...readsWith('made'));
  })();
  return steps;
}
