/** What the client does, whichever shell and CLI it runs on. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createLeaseTable, dynalite, dynamoDb, KEY_PREFIX, leaseItem } from '../stand-in/dynamodb';
import { StandIn } from '../stand-in/server';
import { Machine, sts, TABLE, until, type MachineOptions } from './machine';

/** A fresh table for each test, and machines that are stopped after it. */
export function useMachines(defaults: MachineOptions) {
  const started: Machine[] = [];
  const world = {
    aws: undefined as unknown as StandIn,
    machine: undefined as unknown as Machine,
    another: async (options: MachineOptions) => started[started.push(await Machine.start(world.aws, { ...defaults, ...options })) - 1],
    leases: async () => (await leaseItem(world.aws.account, TABLE, world.machine.id))?.leases ?? [],
    set: (attribute: string) => dynalite(world.aws.account, 'UpdateItem', {
      TableName: TABLE,
      Key: { instance: { S: KEY_PREFIX + world.machine.id } },
      AttributeUpdates: { [attribute]: { Value: { S: 'drain' } } },
    }),
  };
  beforeEach(async () => {
    world.aws = await StandIn.start(dynamoDb, sts);
    await createLeaseTable(world.aws.account, TABLE);
    world.machine = await world.another({});
  });
  afterEach(async () => {
    await Promise.all(started.splice(0).map((machine) => machine.stop()));
    await world.aws.stop();
  });
  return world;
}

export function clientBehaviour(options: MachineOptions): void {
  const world = useMachines(options);
  const { leases, set } = world;
  const seconds = () => Date.now() / 1000;

  test('run holds a five-minute lease from before its command starts until it ends', async () => {
    const before = Math.floor(seconds());
    const job = await world.machine.startJob();
    const [{ until: end }] = await leases();
    expect(end).toBeGreaterThanOrEqual(before + 300);
    expect(end).toBeLessThanOrEqual(seconds() + 300);

    job.process.stdin!.end();
    expect(await job.ended).toEqual({ status: 0, signal: null, stdout: 'started\nfinished\n', stderr: '' });
    expect(await leases()).toEqual([]);
  });

  test('run passes on arguments, input, output, environment and exit status untouched', async () => {
    const script = 'printf "[%s]" "$@" "$table" "$id" "$AWS_PAGER" "${LC_ALL-none}"; cat; echo problem >&2; exit 42';
    const env = { table: 'mine', id: '7', AWS_PAGER: 'less' };
    expect(await world.machine.run(['run', '--', 'sh', '-c', script, 'sh', 'a  b', '', '$(x) * "\'', '--'], { input: 'one\ntwo', env }))
      .toEqual({ status: 42, signal: null, stdout: '[a  b][][$(x) * "\'][--][mine][7][less][none]one\ntwo', stderr: 'problem\n' });
  });

  test.each(['SIGINT', 'SIGTERM'] as const)('%s to the whole process group reaches the command, whose lease lasts while it winds down', async (signal) => {
    const job = world.machine.start(['run', '--', process.execPath, '-e', `
      process.on('${signal}', () => console.log('winding down'));
      process.stdin.resume().on('end', () => process.exit(3));
      console.log('started');`]);
    await job.printed('started');
    process.kill(-job.process.pid!, signal);
    await job.printed('winding down');
    expect(await leases()).toHaveLength(1);

    job.process.stdin!.end();
    expect(await job.ended).toMatchObject({ status: 3, stdout: 'started\nwinding down\n' });
    expect(await leases()).toEqual([]);
  });

  test.each(['SIGINT', 'SIGKILL'] as const)('a command that dies of %s is seen to, and its lease is released', async (signal) => {
    const job = world.machine.start(['run', '--', 'cat']);
    job.process.stdin!.write('started');
    await job.printed('started');
    job.process.kill(signal);
    expect(await job.ended).toMatchObject({ status: null, signal });
    expect(await leases()).toEqual([]);
  });

  test('a command that does not exist gives 127 and leaves no lease', async () => {
    expect((await world.machine.run(['run', '--', 'no-such-program'])).status).toBe(127);
    expect(await leases()).toEqual([]);
  });

  test('under a cordon a job is refused with 75 before it starts', async () => {
    await set('cordon');
    expect(await world.machine.run(['run', '--', 'sh', '-c', 'echo started']))
      .toMatchObject({ status: 75, stdout: '', stderr: 'scale-in-lease: this instance is draining and takes no new work\n' });
    expect((await world.machine.run(['acquire', 'job', '--ttl', '60'])).status).toBe(75);
    expect(await leases()).toEqual([]);
  });

  test('without the table a job does not start, and the status is 69 with the cause', async () => {
    world.aws.fault = ({ service }) => (service === 'dynamodb' ? 'denied' : undefined);
    for (const args of [['run', '--', 'sh', '-c', 'echo started'], ['release', 'job'], ['status']]) {
      expect(await world.machine.run(args)).toMatchObject({ status: 69, stdout: '', stderr: expect.stringMatching(/lease table leases: .*AccessDenied/) });
    }
  });

  test('a lease renews each minute under a cordon, and is revived after the table was down for longer than it lasts', async () => {
    const machine = await world.another({ fastClockFrom: 1_800_000_000 });
    const job = await machine.startJob();
    await set('cordon');
    const sent = () => world.aws.calls.flatMap(({ input }) => input.ExpressionAttributeValues?.[':until']?.N ?? []).map(Number);
    await until(() => sent().length >= 3);
    expect([sent()[1] - sent()[0], sent()[2] - sent()[1]]).toEqual([55, 55]);

    world.aws.fault = () => 'denied';
    await job.printed('cannot renew the lease, and will keep trying');
    const [{ until: lapsesAt }] = await leases();
    const failures = sent().length;
    await until(() => sent().length >= failures + 2);
    expect(sent()[failures + 1] - sent()[failures]).toBe(10);

    machine.replace('date', `echo ${lapsesAt + 600}`);
    world.aws.fault = () => undefined;
    await until(async () => (await leases())[0].until === lapsesAt + 900);
  });

  test('a lease for a process ends with it, and leaves alone another holder of the same name', async () => {
    const [first, second] = [spawn('cat'), spawn('cat')];
    try {
      for (const { pid } of [first, second]) expect(await world.machine.run(['acquire', 'build', '--pid', `${pid}`])).toMatchObject({ status: 0, stderr: '' });
      expect(await leases()).toHaveLength(2);
      second.stdin.end();
      await until(async () => (await leases()).length === 1);
      expect((await leases())[0].name).toMatch(`build#${first.pid}-`);
    } finally {
      for (const holder of [first, second]) holder.kill();
    }
  });

  test('release ends the leases of that name and no other, and status lists what is left', async () => {
    const { machine } = world;
    expect((await machine.run(['release', 'never-held'])).status).toBe(0);
    expect(await leaseItem(world.aws.account, TABLE, machine.id)).toBeUndefined();
    for (const args of [['a.b', '--ttl', '60'], ['a.b', `--pid=${process.pid}`], ['a.b:2', '--ttl=3600']]) await machine.run(['acquire', ...args]);
    expect((await machine.run(['release', 'a.b'])).status).toBe(0);
    await set('cordon');
    expect((await machine.run(['status'])).stdout).toMatch(new RegExp(`^instance ${machine.id}\ncordoned yes\nlease a\\.b:2 3[56]\\d\\d\n$`));
  });

  test('a named lease renews under a cordon until the drain has stopped waiting for it', async () => {
    const acquire = async (ttl: string) => (await world.machine.run(['acquire', 'job', '--ttl', ttl])).status;
    await acquire('1');
    await set('cordon');
    expect(await acquire('1000')).toBe(0);
    expect((await leases())[0].until).toBeGreaterThan(seconds() + 900);
    await set('closed');
    expect(await acquire('1000')).toBe(75);
  });

  test('a caller that reads all output before it reaps the command is not kept waiting by the zombie', async () => {
    const { machine } = world;
    await machine.run(['status']);
    // `sleep` reaps no child, and holds none of the pipe.
    const script = `scale-in-lease run -- true 2>&1 & exec sleep 600 >&-`;
    const caller = spawn('/bin/sh', ['-c', script], { env: machine.env, stdio: ['ignore', 'pipe', 'ignore'] });
    try {
      await once(caller.stdout.resume(), 'end');
      expect(await leaseItem(world.aws.account, TABLE, machine.id)).toEqual({ leases: [] });
    } finally {
      caller.kill();
    }
  });
}
