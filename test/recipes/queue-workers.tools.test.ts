/** The workers of examples/queue-workers, as its user data writes them, go through a drain with the real agent. */
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { until } from '../leases/machine';
import { useStandIn } from '../policy/harness';
import { dynamoDb } from '../stand-in/dynamodb';
import { startInstance } from './example-instance';
import { serveJson } from './json-server';

jest.setTimeout(300_000);
const aws = useStandIn(dynamoDb);
const python = execFileSync('python3', ['-c', 'import sys; print(sys.executable)'], { encoding: 'utf8' }).trim();

/** A queue that never runs dry. While `holds` names an action, the worker that sent it gets no reply. */
async function startQueue() {
  const jobs: string[] = [];
  const holds = new Map<string, Array<() => void>>();
  const server = await serveJson(async ([action, id]) => {
    if (holds.has(action)) await new Promise<void>((resolve) => holds.get(action)!.push(resolve));
    if (action === 'take') return { id: jobs.push('taken') - 1, seconds: 0.1 };
    jobs[Number(id)] = action;
    return {};
  });
  const hold = (action: string) => {
    holds.set(action, []);
    return until(() => holds.get(action)!.length > 0, `a request to ${action}`);
  };
  const letGo = (action: string) => {
    holds.get(action)!.forEach((resolve) => resolve());
    holds.delete(action);
  };
  return { ...server, jobs, hold, letGo };
}

describe.each([
  { language: 'Python', program: python, file: 'worker.py', leaseName: 'python-job' },
  { language: 'Node', program: process.execPath, file: 'worker.mjs', leaseName: 'node-job' },
])('the $language worker', ({ program, file, leaseName }) => {
  test('holds a drain until its job ends, and gives back one that it took as the gate closed', async () => {
    const { machine, drain, runUserData } = await startInstance(aws(), 'queue-workers', []);
    const queue = await startQueue();
    try {
      await runUserData('dnf() { :; }; systemctl() { :; }; docker() { :; }');
      // All that a container has: the lease folder and the queue's address.
      const root = machine.path('container');
      fs.mkdirSync(`${root}/run`, { recursive: true });
      fs.symlinkSync(machine.folder, `${root}/run/scale-in-lease`);
      const variables = [`SCALE_IN_LEASE_ROOT=${root}`, `QUEUE_URL=${queue.url}`];
      const worker = machine.spawn(machine.path('bin/env'), [
        '-i',
        ...variables,
        program,
        machine.path(`opt/workers/${file}`),
      ]);
      await machine.startAgent();
      await until(() => queue.jobs.includes('finish'));

      await queue.hold('finish');
      await until(async () => (await drain.look()).detail!.includes(leaseName) && machine.gate!.state === 'closed');
      expect([(await drain.look()).status, queue.jobs.at(-1)]).toEqual(['waiting', 'taken']);
      queue.letGo('finish');
      await drain.untilReleased();
      expect(new Set(queue.jobs)).toEqual(new Set(['finish']));

      const taking = queue.hold('take');
      await drain.lift();
      await taking;
      await drain.untilReleased();
      queue.letGo('take');
      await until(() => queue.jobs.at(-1) === 'give-back' && machine.leases.length === 0);
      expect([queue.jobs.includes('taken'), worker.process.exitCode, worker.output.stderr]).toEqual([false, null, '']);
    } finally {
      await machine.stop();
      queue.stop();
    }
  });
});
