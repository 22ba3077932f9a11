/** Workers and hosts as people really have them, with the real AWS CLI. */
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AGENT_SECONDS, LEASE_SECONDS } from '../../src/core/lease-item';
import { MemoryFleet } from '../hooks/memory';
import { createLeaseTable, dynalite, dynamoDb, KEY_PREFIX } from '../stand-in/dynamodb';
import { REGION } from '../support/loopback';
import { Drain } from './drain';
import { Machine, SHELLS, TABLE, until, which, type Running } from './machine';
import { inWorld, NOTED_COMMANDS, onEachShell, type World } from './world';
// Jest refuses to load a module between two concurrent tests.
import '../../lambda/steps/await-leases.step';
import '../../lambda/steps/wait.step';

jest.setTimeout(300_000);

const real = { realTools: true };

/** A limit on processes counts all those of a user, so each test has a user of its own. */
let users = 0;
const newUser = () => 100_000 + process.pid % 10_000 * 100 + users++;
const asUser = (user: number) => [which('setpriv'), `--reuid=${user}`, `--regid=${user}`, '--clear-groups'];
const spawn = (machine: Machine, [program, ...args]: string[]) => machine.spawn(program, args);

/** Drains for longer than a lease that nobody renewed would hold the instance, and then ends the job. */
async function expectToHold({ machine, drain }: World, job: Running): Promise<void> {
  for (let look = 0; look < 2; look++) {
    expect((await drain.look(machine.clock * 1000)).detail).toMatch(/^leased/);
    await machine.step(LEASE_SECONDS + 20);
  }
  await until(async () => await machine.step(0) ?? machine.gate.state === 'closed');
  expect((await drain.look(machine.clock * 1000)).detail).toBe('leased: run');
  job.process.stdin.end();
  await until(() => job.process.exitCode !== null);
  await machine.step(0);
  expect((await drain.look(machine.clock * 1000)).status).toBe('done');
}

onEachShell('a CI agent is told to stop first, and no job that it accepts is refused', { ...real, ...NOTED_COMMANDS }, async (world) => {
  const { machine, drain } = world;
  await machine.startAgent();
  const long = await machine.startJob();
  await drain.look();
  await machine.step(AGENT_SECONDS.read);
  await until(() => world.commands().length > 0);
  expect([machine.gate.state, await world.tryJob()]).toEqual(['draining', 0]);
  const accepted = await machine.startJob();

  world.letStopReturn();
  await world.gateBecomes('closed');
  expect(await world.tryJob()).toBe(75);
  long.process.stdin.end();
  await long.ended;
  await machine.step(1);
  expect((await drain.look()).status).toBe('waiting');
  accepted.process.stdin.end();
  await accepted.ended;
  await machine.step(1);
  expect([(await drain.look()).status, world.commands()]).toEqual(['done', ['stop']]);
});

onEachShell('the lease of a job that sits at its process limit holds', real, async (world) => {
  const { machine } = world;
  await machine.startAgent();
  // The inner shell ends at its first fork that fails, and the last `cat` takes its place.
  const fill = 'exec 4<&0; (while true; do cat <&4 & done); cat <&4 & echo full; read -r _; true';
  const run = [machine.sh, machine.client, 'run', '--', which('dash'), '-c', fill];
  const job = spawn(machine, [...asUser(newUser()), which('prlimit'), '--nproc=10', ...run]);
  await job.printed('full');
  await job.printed('Cannot fork');
  await expectToHold(world, job);
});

onEachShell('the lease of a job that /proc hides from its own user holds', real, async (world) => {
  const { machine } = world;
  await machine.startAgent();
  // A process that runs a program which it may not read is not dumpable.
  const program = machine.path('unreadable');
  fs.copyFileSync(which('dash'), program);
  fs.chmodSync(program, 0o711);
  const hide = `${which('mount')} -t proc -o hidepid=2 proc /proc && exec "$@"`;
  const script = 'scale-in-lease acquire run --pid $$; sh -c "[ -e /proc/$$ ] || echo hidden"; scale-in-lease status; read -r _; true';
  const run = [machine.sh, machine.client, 'run', '--', program, '-c', script];
  const job = spawn(machine, [which('unshare'), '--mount', machine.sh, '-c', hide, 'sh', ...asUser(newUser()), ...run]);
  await until(() => job.output.stdout.match(/^lease run#/gm)?.length === 2);
  expect(job.output).toMatchObject({ stdout: expect.stringMatching(/^hidden\n/), stderr: '' });
  await machine.step();
  expect(machine.leases).toHaveLength(2);
  fs.rmSync(path.join(machine.folder, 'leases', `run#${job.process.pid}-00`));
  await expectToHold(world, job);
});

onEachShell('the lease ends in the next turn when a runner kills the job\'s process group', real, async ({ machine, drain }) => {
  await machine.startAgent();
  const job = await machine.startJob();
  await drain.look();
  await machine.step(AGENT_SECONDS.read);
  await until(async () => await machine.step(0) ?? machine.gate.state === 'closed');
  expect((await drain.look()).status).toBe('waiting');
  process.kill(-job.process.pid, 'SIGKILL');
  await job.ended;
  await machine.step(AGENT_SECONDS.turn);
  expect([machine.leases, (await drain.look()).status]).toEqual([[], 'done']);
});

onEachShell('jobs run through a short outage of the table, and a long one gives 69 with its cause', real, async (world) => {
  const { aws, machine } = world;
  await machine.startAgent();
  const lapses = machine.clock + LEASE_SECONDS;
  aws.fault = () => 'denied';
  await machine.step(60);
  expect([aws.calls.at(-1).error, await world.tryJob()]).toEqual(['AccessDenied', 0]);
  await machine.step(230);
  expect([machine.gate, await world.tryJob()]).toEqual([{ state: 'open', until: lapses }, 0]);
  await machine.step(11);
  expect(await machine.run(['run', 'true']))
    .toMatchObject({ status: 69, stderr: expect.stringMatching(/^scale-in-lease: .*lease table leases: .*AccessDenied.*\n$/) });

  aws.fault = () => undefined;
  await machine.step(11);
  expect(await world.tryJob()).toBe(0);
});

onEachShell('a job runs under a lease whatever its environment says of AWS', real, async ({ aws, machine }) => {
  await machine.startAgent();
  const job = await machine.startJob({
    AWS_ENDPOINT_URL: `${machine.metadata.url}/elsewhere`,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_PROFILE: 'none-such',
    http_proxy: machine.metadata.url,
  });
  expect([job.output.stderr, machine.leases.length, aws.calls.length]).toEqual(['', 1, 1]);
});

onEachShell('after a Spot warning a later step runs in time, and the action stays open for the job', real, async (world) => {
  const { aws, machine } = world;
  const fleet = new MemoryFleet([dynamoDb]);
  await createLeaseTable(aws.account = fleet.aws.account, TABLE);
  const leases = { table: TABLE, keyPrefix: KEY_PREFIX };
  const steps = [{ kind: 'awaitLeases', ...leases }, { kind: 'wait', seconds: 1 }] as const;
  fleet.addHook('terminate', { steps, timeout: 48 * 3600, onFailure: 'CONTINUE' }, { leases });
  const pass = async (seconds: number) => {
    await machine.step(seconds);
    await fleet.run(seconds);
  };
  machine.clock = fleet.now / 1000;
  await machine.startAgent();
  const job = await machine.startJob();

  const instance = aws.account.launch({ id: machine.id, market: 'spot' });
  machine.metadata.spotNotice = true;
  await fleet.warnOfSpot(instance);
  const action = fleet.drain(instance);
  await fleet.run(1);
  await pass(118);
  expect(fleet.logs.map(({ message }) => message)).toContainEqual(expect.stringMatching(/^wait.* done/));
  // The reclaim never comes.
  await pass(240);
  await until(async () => await machine.step(0) ?? machine.gate.state === 'closed');
  expect(action.result).toBeUndefined();

  job.process.stdin.end();
  await job.ended;
  await pass(60);
  expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
});

// Bash gives up on a fork after trying for 15 seconds.
test.concurrent.each(SHELLS)('in a container, renewal outlives forks that fail (%s)', (shell) => inWorld({ shell, curl: true }, async ({ machine }) => {
  await machine.startAgent();
  const user = asUser(newUser());
  const run = [...user, machine.sh, machine.client, 'run', '--', 'sh', '-c', 'echo started; read -r _'];
  const job = spawn(machine, [which('unshare'), '--pid', '--fork', '--mount-proc', ...run]);
  await job.printed('started');
  const childOf = (pid: unknown) => parseInt(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));
  const renewer = childOf(childOf(job.process.pid));
  const limit = (most: number) =>
    execFileSync(user[0], [...user.slice(1), 'prlimit', `--pid=${renewer}`, `--nproc=${most}:`]);
  limit(0);
  await sleep(shell === 'bash' ? 17_000 : 300);
  machine.clock += 40;
  limit(100);
  const lease = path.join(machine.folder, 'leases', machine.leases[0]);
  await until(() => fs.statSync(lease).mtimeMs / 1000 === machine.clock + 90);
})());

test.concurrent('the agent uses the instance\'s role, and a deleted table gives 69', inWorld(real, async ({ aws, machine }) => {
  fs.mkdirSync(machine.path('.aws'));
  fs.writeFileSync(machine.path('.aws/credentials'), '[default]\naws_access_key_id = root\naws_secret_access_key = dummy\n');
  const unset = [
    'EC2_METADATA_DISABLED',
    'ACCESS_KEY_ID',
    'SECRET_ACCESS_KEY',
    'CONFIG_FILE',
    'SHARED_CREDENTIALS_FILE',
  ];
  await machine.startAgent({ ...Object.fromEntries(unset.map((name) => [`AWS_${name}`, undefined])) });
  expect(machine.metadata.asked).toContain('/latest/meta-data/iam/security-credentials/worker');

  await dynalite(aws.account, 'DeleteTable', { TableName: TABLE });
  await until(() => dynalite(aws.account, 'DescribeTable', { TableName: TABLE }).then(() => false, () => true));
  await machine.step(AGENT_SECONDS.renew);
  expect(await machine.run(['run', 'true'])).toMatchObject({
    status: 69,
    stderr: expect.stringContaining('ResourceNotFound'),
  });
}));

test.concurrent('a table that never answers holds up a turn for two attempts', inWorld(real, async ({ aws, machine, tryJob }) => {
  await machine.startAgent();
  aws.fault = () => 'hang';
  await machine.step(AGENT_SECONDS.renew);
  expect([aws.calls.length, await tryJob()]).toEqual([3, 0]);
}));

test.concurrent('the small CLI of the other tests sends what the real one does', async () => {
  const [sent, sentBySmall] = await Promise.all([real, { curl: true }].map(async (options) => {
    const inputs = new Map<string, object>();
    await inWorld(options, async ({ aws, machine, released }) => {
      machine.clock = 1_800_000_000;
      await machine.startAgent();
      await released();
      for (const { input } of aws.calls)
        inputs.set(input.UpdateExpression, inputs.get(input.UpdateExpression) ?? input);
    })();
    return JSON.parse(JSON.stringify([...inputs.values()]).replace(/18\d{8}/g, 'TIME'));
  }));
  expect([sent.length, sentBySmall]).toEqual([3, sent]);
});

test.concurrent('an instance with the client that came before the agent drains rightly beside one with it', inWorld(real, async (world) => {
  const settings = { TABLE, REGION, KEY_PREFIX };
  const script = execFileSync('git', ['show', 'db04afb:client/scale-in-lease.sh'], { cwd: __dirname, encoding: 'utf8' })
    .replace(/@(TABLE|REGION|KEY_PREFIX)@/g, (_, name) => settings[name]);
  const old = await Machine.start(world.aws, { ...real, id: 'i-0000000000000001d' });
  try {
    fs.writeFileSync(old.client, script);
    await world.machine.startAgent();
    const [oldJob, newJob] = [await old.startJob(), await world.machine.startJob()];
    const oldDrain = new Drain(world.aws.account, old);
    expect((await oldDrain.look()).detail).toMatch(/^leased: run#/);
    expect([(await old.run(['run', 'true'])).status, await world.tryJob()]).toEqual([75, 0]);

    oldJob.process.stdin.end();
    expect(await oldJob.ended).toMatchObject({ status: 0, stderr: '' });
    expect((await oldDrain.look()).status).toBe('done');
    await expectToHold(world, newJob);
  } finally {
    await old.stop();
  }
}));
