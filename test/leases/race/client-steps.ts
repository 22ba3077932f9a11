import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { until, type Machine } from '../machine';
import { inWorld } from '../world';

export type ClientStep = 'read the gate' | 'make the lease';

/** Nothing while the pipe has no reader. */
function openToWrite(pipe: string): number | undefined {
  try {
    return fs.openSync(pipe, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
  } catch (error: any) {
    if (error.code !== 'ENXIO') throw error;
    return undefined;
  }
}

/**
 * Runs the client, and holds it still for `act` each time that it has read the gate. Gives its exit status.
 * The client reads the file `instance` right after the gate, so a pipe in that file's place stops it there.
 */
export async function afterEachGateRead(machine: Machine, args: string[], act: () => void): Promise<number | null> {
  const file = path.join(machine.folder, 'instance');
  const text = fs.readFileSync(file);
  const newPipe = () => {
    fs.rmSync(file);
    execFileSync('mkfifo', [file]);
  };
  newPipe();
  const { process: client } = machine.start(args);
  await until(() => {
    const pipe = openToWrite(file);
    if (pipe === undefined) return client.exitCode !== null;
    act();
    newPipe();
    fs.writeSync(pipe, text);
    return fs.closeSync(pipe);
  });
  fs.rmSync(file);
  fs.writeFileSync(file, text);
  return client.exitCode;
}

/**
 * What the installed `scale-in-lease run` does before it starts a job, in order, found by running it.
 *
 * @param edit changes the script first
 */
export async function recordClientSteps(edit = (script: string) => script): Promise<ClientStep[]> {
  const steps: ClientStep[] = [];
  await inWorld({}, async ({ machine }) => {
    await machine.startAgent();
    machine.write('usr/local/bin/scale-in-lease', edit(machine.read('usr/local/bin/scale-in-lease')));
    const noteLease = () =>
      machine.leases.length > 0 && !steps.includes('make the lease') && steps.push('make the lease');
    const status = await afterEachGateRead(machine, ['run', 'true'], () => {
      noteLease();
      steps.push('read the gate');
    });
    if (status !== 0) throw new Error(`The client exited with ${status}`);
    noteLease();
  })();
  return steps;
}
