import { useMachines } from './client-behaviour';
import { until } from './machine';

jest.setTimeout(180_000);

const world = useMachines({ realTools: true, fastClockFrom: 1000 });
const JOB = ['run', '--', 'sh', '-c', 'echo started'];
const NAMED = ['acquire', 'job', '--ttl', '60'];
const refusal = (state: string) =>
  ({ status: 75, stdout: '', stderr: `scale-in-lease: this instance is in or bound for a warm pool (${state}) and takes no new work\n` });

test.each([['Warmed:Stopped', 'dash'], ['Warmed:Hibernated', 'bash'], ['Warmed:Running', 'dash']])('%s refuses every new lease with 75, on %s', async (state, shell) => {
  const machine = await world.another({ shell });
  machine.targetState = () => state;
  for (const args of [JOB, ['acquire', 'job', '--pid', `${process.pid}`]]) expect(await machine.run(args)).toMatchObject(refusal(state));
  expect(world.aws.calls).toEqual([]);
  expect(await machine.run(NAMED)).toMatchObject(refusal(state));
  expect(await world.leases()).toEqual([]);
});

test('a job starts once the instance is bound for service', async () => {
  const states = ['Warmed:Stopped', 'InService'];
  world.machine.targetState = () => states.shift();
  expect((await world.machine.run(JOB)).status).toBe(75);
  expect(await world.machine.run(JOB)).toMatchObject({ status: 0, stdout: 'started\n' });
});

test('a running job keeps its lease on the way back to the pool', async () => {
  await world.machine.startJob();
  world.machine.targetState = () => 'Warmed:Stopped';
  await world.set('cordon');
  const later = world.machine.clock + 55;
  await until(async () => (await world.leases())[0].until >= later + 300);
});

test('a named lease renews on the way back to the pool until the drain has stopped waiting for it, and can be released', async () => {
  const { machine } = world;
  await machine.run(NAMED);
  machine.targetState = () => 'Warmed:Stopped';
  await world.set('cordon');
  expect((await machine.run(['acquire', 'job', '--ttl', '500'])).status).toBe(0);
  expect(await world.leases()).toMatchObject([{ until: 1500 }]);
  await world.set('closed');
  expect((await machine.run(NAMED)).status).toBe(75);
  expect((await machine.run(['release', 'job'])).status).toBe(0);
  expect(await world.leases()).toEqual([]);
});

test.each([[120, 0], [119, 3]])('a 404 for the state refuses nothing, and %d seconds after boot costs %d seconds', async (uptime, delay) => {
  const machine = await world.another({ uptime });
  machine.targetState = () => undefined;
  expect(await machine.run(NAMED)).toMatchObject({ status: 0, stderr: '' });
  expect(machine.clock).toBe(1000 + delay);
  expect(machine.asked.filter((path) => path.endsWith('/target-lifecycle-state'))).toHaveLength(1 + delay);
});

test('a state that turns up late, just after boot, still refuses the job', async () => {
  const machine = await world.another({ uptime: 30 });
  const states = [undefined, undefined, 'Warmed:Stopped'];
  machine.targetState = () => states.shift();
  expect(await machine.run(JOB)).toMatchObject(refusal('Warmed:Stopped'));
});
