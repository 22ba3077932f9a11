/** The agent, one turn at a time. `hosts.tools.test.ts` has it with the real AWS CLI. */
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { AGENT_SECONDS, ITEM_SECONDS, LEASE_SECONDS } from '../../src/core/lease-item';
import { dynalite, KEY_PREFIX } from '../stand-in/dynamodb';
import { startTimeOf, TABLE, until } from './machine';
import { NOTED_COMMANDS, onEachShell, type World } from './world';

jest.setTimeout(180_000);

const operations = ({ aws }: World) => aws.calls.splice(0).map(({ operation }) => operation);
const keyOf = ({ machine }: World) => ({ TableName: TABLE, Key: { instance: { S: KEY_PREFIX + machine.id } } });

onEachShell('the lease is taken before the gate first opens, and renewed each minute', {}, async (world) => {
  const { aws, machine } = world;
  const gates = [];
  aws.fault = () => void gates.push(machine.gate);
  await machine.startAgent();
  const now = machine.clock;
  expect([gates, machine.gate]).toEqual([[undefined], { state: 'open', until: now + AGENT_SECONDS.gate }]);
  expect((await dynalite(aws.account, 'GetItem', keyOf(world))).Item).toEqual({
    ...keyOf(world).Key,
    format: { N: '1' },
    expires: { N: `${now + ITEM_SECONDS}` },
    'lease:#agent': { N: `${now + LEASE_SECONDS}` },
    jobs: { N: '0' },
    names: { S: '' },
    idleSince: { N: `${now}` },
  });

  operations(world);
  await machine.step(AGENT_SECONDS.renew - 1);
  expect(operations(world)).toEqual([]);
  await machine.step(1);
  expect(operations(world)).toEqual(['UpdateItem']);
  await machine.step(-3600);
  expect(operations(world)).toEqual(['UpdateItem']);
  expect(machine.read('usr/local/bin/scale-in-lease')).toContain(`sleep ${AGENT_SECONDS.turn}\nnow=`);
});

onEachShell('a change of jobs brings the next write forward', {}, async ({ machine, drain }) => {
  const hints = async () => (await drain.item()).hints;
  await machine.startAgent();
  for (const name of ['a/1', 'b', 'c', 'd']) await machine.run(['acquire', name, '--ttl', '1000']);
  await machine.step(AGENT_SECONDS.hint - 1);
  expect(await hints()).toMatchObject({ jobs: 0 });
  await machine.step(1);
  expect(await hints()).toMatchObject({ jobs: 4, names: ['a/1', 'b', 'c'] });

  for (const name of ['a/1', 'b', 'c', 'd']) await machine.run(['release', name]);
  await machine.step();
  const ended = machine.clock;
  await machine.step(30);
  expect(await hints()).toMatchObject({ jobs: 0, names: [], idleSince: expect.any(Number) });
  expect((await hints()).idleSince).toBeGreaterThanOrEqual(ended - 2);

  // A job that the agent never sees live. Some shells compare the times of files in whole seconds.
  await machine.run(['acquire', 'brief', '--ttl', '1000']);
  await machine.run(['release', 'brief']);
  fs.utimesSync(path.join(machine.folder, 'looked'), 0, Date.now() / 1000 - 2);
  await machine.step();
  const seen = machine.clock;
  await machine.step(30);
  expect(await hints()).toMatchObject({ jobs: 0, idleSince: seen });
});

onEachShell('among many leases, one whose process id was reused holds no drain', {}, async (world) => {
  const { machine, drain } = world;
  await machine.startAgent();
  const take = (name: string, born: string) => machine.write(`run/scale-in-lease/leases/${name}#${process.pid}-${born}`);
  for (let n = 0; n < 30; n++) take(`live-${n}`, startTimeOf(process.pid));
  take('reused', '1');
  await drain.look();
  await world.gateBecomes('closed');
  expect(machine.leases).toEqual(Array(30).fill(expect.stringMatching(/^live/)));
});

onEachShell('the table is read every few seconds only while the instance is leaving', {}, async (world) => {
  const { machine } = world;
  await machine.startAgent();
  operations(world);
  const reads = [];
  for (const change of [
    {},
    { spotNotice: true },
    { spotNotice: false },
    { targetState: 'Terminated', token: 'next' },
  ]) {
    Object.assign(machine.metadata, change);
    for (const seconds of [1, AGENT_SECONDS.read - 1, 1]) await machine.step(seconds);
    reads.push(operations(world));
  }
  expect(reads).toEqual([[], ['GetItem', 'GetItem'], [], ['GetItem']]);
});

onEachShell('a lifted cordon brings back the lease, the gate and the worker, in that order', NOTED_COMMANDS, async (world) => {
  const { aws, machine, drain } = world;
  await machine.startAgent();
  world.letStopReturn();
  await world.released();
  await drain.lift();
  aws.fault = ({ operation }) => (operation === 'UpdateItem' ? 'denied' : undefined);
  await machine.step(5);
  expect([await world.tryJob(), world.commands()]).toEqual([69, ['stop']]);

  aws.fault = () => undefined;
  await world.stepUntil(() => world.commands().length === 2);
  expect(await world.tryJob()).toBe(0);
  await world.released();
  expect(world.commands()).toEqual(['stop', 'resume', 'stop']);
});

onEachShell('an agent that restarts waits for the stop command, and runs nothing beside it', NOTED_COMMANDS, async (world) => {
  const { machine, drain } = world;
  await machine.startAgent();
  await drain.look();
  await world.stepUntil(() => world.commands().length > 0);
  await machine.killAgent();
  await machine.startAgent();
  await machine.step(AGENT_SECONDS.renew);
  expect([machine.gate.state, (await drain.look()).detail]).toEqual(['draining', 'leased: stopCommand']);
  expect((await machine.run(['status'])).stdout).toMatch(/cordoned yes\nlease stopCommand#/);

  await drain.lift();
  await world.gateBecomes('open');
  await machine.step();
  expect(world.commands()).toEqual(['stop']);
  world.letStopReturn();
  await world.stepUntil(() => world.commands().length > 1);
  expect(world.commands()).toEqual(['stop', 'resume']);
});

onEachShell('a folder of leases that a container\'s mount made first is taken over', {}, async (world) => {
  const folder = path.join(world.machine.folder, 'leases');
  fs.mkdirSync(folder, { recursive: true, mode: 0o755 });
  await world.machine.startAgent();
  expect(fs.statSync(folder).mode & 0o777).toBe(0o777);
  await world.released();
});

onEachShell('a second agent refuses to start', {}, async ({ machine }) => {
  await machine.startAgent();
  expect(await machine.run(['agent'])).toMatchObject({
    status: 69,
    stderr: expect.stringContaining('running already'),
  });
});

onEachShell('a --ttl lease outlasts a reboot, and so does the debt of a resume', NOTED_COMMANDS, async (world) => {
  const { machine, drain } = world;
  await machine.startAgent();
  for (const name of ['upgrade', 'released']) await machine.run(['acquire', name, '--ttl', '1000']);
  await machine.run(['release', 'released']);
  await machine.startJob();
  world.letStopReturn();
  await drain.look();
  await world.gateBecomes('closed');

  machine.powerOff();
  await machine.startAgent();
  await world.gateBecomes('closed');
  await machine.step(AGENT_SECONDS.hint);
  expect([(await drain.look()).detail, world.commands()]).toEqual(['leased: upgrade', ['stop', 'stop']]);

  await machine.run(['release', 'upgrade']);
  await world.released();
  machine.powerOff();
  await drain.lift();
  await machine.startAgent();
  await until(() => world.commands().at(-1) === 'resume');
});

onEachShell('a warm pool closes the gate, and starts no command', NOTED_COMMANDS, async (world) => {
  const { machine, drain } = world;
  machine.metadata.targetState = undefined;
  // Its first sleep is the one for a state that is late.
  await machine.startAgent();
  machine.metadata.targetState = 'Warmed:Stopped';
  await machine.step(3);
  expect(await machine.run(['run', 'true'])).toMatchObject({
    status: 75,
    stderr: 'scale-in-lease: this instance is in or bound for a warm pool (Warmed:Stopped) and takes no new work\n',
  });
  machine.metadata.targetState = undefined;
  await machine.step(AGENT_SECONDS.renew);
  expect([machine.gate.state, (await drain.item()).leases, world.commands()]).toEqual(['closed', [], []]);
  expect((await machine.run(['status'])).stdout).toContain('cordoned no');

  machine.metadata.targetState = 'InService';
  await machine.step();
  expect([await world.tryJob(), world.commands()]).toEqual([0, []]);
});

onEachShell('metadata that gives no state refuses nothing', {}, async ({ machine, tryJob }) => {
  machine.metadata.targetState = undefined;
  await machine.startAgent();
  await machine.step(3);
  expect(await tryJob()).toBe(0);
});

onEachShell('a closed item closes the gate at once, and the lease renews when it reopens', NOTED_COMMANDS, async (world) => {
  const { aws, machine, drain } = world;
  await machine.startAgent();
  await drain.look();
  await world.stepUntil(() => world.commands().length > 0);
  await dynalite(aws.account, 'UpdateItem', { ...keyOf(world), AttributeUpdates: { closed: { Value: { N: '1' } } } });
  await machine.step(AGENT_SECONDS.read);
  expect(machine.gate.state).toBe('closed');

  await drain.look();
  await machine.step(AGENT_SECONDS.renew);
  expect((await drain.item()).leases).toEqual([{ name: '#agent', until: machine.clock + LEASE_SECONDS }]);
});

onEachShell('a request to give up that arrives late leaves a new lease alone', {}, async (world) => {
  const { aws, machine, drain } = world;
  await machine.startAgent();
  await world.released();
  const { input } = aws.calls.find((call) => call.input.UpdateExpression?.startsWith('REMOVE'));
  await drain.lift();
  await world.gateBecomes('open');
  await drain.look();
  await expect(dynalite(aws.account, 'UpdateItem', input)).rejects.toMatchObject({
    code: 'ConditionalCheckFailedException',
  });
});

onEachShell('the agent reads the leases only once the gate is closed', {}, async ({ machine, drain, gateBecomes }) => {
  await machine.startAgent();
  // A job gets in at the last moment.
  const lease = path.join(machine.folder, 'leases', `late#${process.pid}-${startTimeOf(process.pid)}`);
  machine.wrap('mv', `case $3$(cat "$2" 2>&-) in */gateclosed*) true >'${lease}' ;; esac`);
  await drain.look();
  await gateBecomes('closed');
  expect((await drain.look()).status).toBe('waiting');
});

onEachShell('a drain ends though the disk takes no writes', NOTED_COMMANDS, async (world) => {
  const { machine } = world;
  await machine.startAgent();
  // No file can be made in a folder that has gone, not even by root.
  fs.rmSync(machine.path('var/lib'), { recursive: true });
  world.letStopReturn();
  await world.released();
  expect(world.commands()).toEqual(['stop']);
});

onEachShell('the lease is not given up while the gate cannot be closed', {}, async ({ machine, drain }) => {
  await machine.startAgent();
  // As when the folder's file system is full.
  fs.symlinkSync('/dev/full', path.join(machine.folder, 'new'));
  await drain.look();
  for (let turn = 0; turn < 4; turn++) await machine.step(5);
  expect([machine.gate.state, (await drain.look()).status]).toEqual(['open', 'waiting']);
});

const WHERE = { stopCommand: 'pwd >"$SCALE_IN_LEASE_ROOT/where"' };
onEachShell('links, pipes, odd names and huge files in the folder are only data', WHERE, async (world) => {
  const { machine, drain } = world;
  await machine.startAgent();
  const inFolder = (name: string) => path.join(machine.folder, 'leases', name);
  const [past, future] = [Date.now() / 1000 - 3600, Date.now() / 1000 + 3600];
  fs.mkdirSync(machine.path('precious'));
  fs.writeFileSync(machine.path('precious/file#1'), 'whole');
  fs.utimesSync(machine.path('precious/file#1'), future, future);

  const odd = ['$(touch ran)#x', '`touch ran`#x', '-rf#x', 'a\n..#x', '"}, "cordon": \\#x', '* ?#[', '#', 'é#1-2-3'];
  const numbers = ['a#0-0', `a#${'9'.repeat(40)}-1`, 'a#1-', 'a#-1', 'a#x[$(touch ran)]-1'];
  for (const name of [...odd, ...numbers, 'huge#x', 'no lease']) fs.writeFileSync(inFolder(name), '');
  fs.truncateSync(inFolder('huge#x'), 2 ** 36);
  execFileSync('mkfifo', [inFolder('pipe#x'), inFolder('pipe#4194304-1')]);
  fs.mkdirSync(inFolder('folder#x'));
  fs.symlinkSync(machine.path('precious'), inFolder('folder#x/inside'));
  for (const name of machine.leases) fs.utimesSync(inFolder(name), past, past);
  const links = { 'link#x': 'precious/file#1', 'link#4194304-1': 'precious', 'dangling#x': 'nothing' };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(machine.path(target), inFolder(name));
  for (const name of odd) fs.utimesSync(inFolder(name), future, future);

  await machine.step();
  await machine.step(AGENT_SECONDS.hint);
  expect(await drain.item()).toMatchObject({ cordon: undefined, hints: { jobs: odd.length } });
  expect(machine.leases).toEqual([...odd, 'dangling#x', 'link#x', 'no lease'].sort());

  expect(machine.list('run/scale-in-lease/ended')).toEqual(['folder#x']);

  for (const name of odd) fs.utimesSync(inFolder(name), past, past);
  await world.released();
  expect([machine.read('where'), machine.read('precious/file#1')]).toEqual(['/\n', 'whole']);
  expect([machine.list('precious'), machine.leases]).toEqual([['file#1'], ['dangling#x', 'link#x', 'no lease']]);
  expect(machine.agent.output.stderr).toMatch(/^(scale-in-lease: the gate is \w+\n)+$/);
});

onEachShell('a lapsed name that is taken again just as the agent removes it stays live', {}, async ({ machine }) => {
  await machine.startAgent();
  const lease = path.join(machine.folder, 'leases', 'nightly#ttl');
  fs.writeFileSync(lease, '');
  fs.utimesSync(lease, 0, 0);
  machine.wrap('mv', `[ "$2" != './nightly#ttl' ] || touch -d @${machine.clock + 1000} "$2"`);
  await machine.step();
  expect(fs.statSync(lease).mtimeMs / 1000).toBe(machine.clock + 998);
});
