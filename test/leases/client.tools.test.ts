/** The commands that jobs use. They use no network, so the agent beside them has the small CLI. */
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { installCommands } from '../../src/leases/client';
import { KEY_PREFIX } from '../stand-in/dynamodb';
import { REGION } from '../support/loopback';
import { startTimeOf, TABLE, until, which, type Machine } from './machine';
import { afterEachGateRead } from './race/client-steps';
import { inWorld, onEachShell } from './world';

jest.setTimeout(180_000);

const status = async (machine: Machine) => (await machine.run(['status'])).stdout;
const fileOf = (machine: Machine, name: string) => path.join(machine.folder, 'leases', name);
const endOf = (machine: Machine, name: string) => fs.statSync(fileOf(machine, name)).mtimeMs / 1000;

onEachShell('run holds a lease for its process, and passes on all else untouched', {}, async ({ machine }) => {
  await machine.startAgent();
  const job = await machine.startJob();
  const lease = `run#${job.process.pid}-${startTimeOf(job.process.pid)}`;
  expect(machine.leases).toEqual([lease]);
  expect(await status(machine)).toBe(`instance ${machine.id}\ncordoned no\nlease ${lease} 61\n`);
  job.process.stdin.end();
  expect(await job.ended).toEqual({ status: 0, signal: null, stdout: 'started\nfinished\n', stderr: '' });
  expect(await status(machine)).toBe(`instance ${machine.id}\ncordoned no\n`);

  const script = 'printf "[%s]" "$@" "$dir" "$now" "${LC_ALL-none}"; cat; echo problem >&2; exit 42';
  const args = ['run', '--', 'sh', '-c', script, 'sh', 'a  b', '', '$(x) * "\'', '--'];
  expect(await machine.run(args, { input: 'one\ntwo', env: { dir: 'mine', now: '7', made: machine.client } })).toEqual({
    status: 42,
    signal: null,
    stdout: '[a  b][][$(x) * "\'][--][mine][7][none]one\ntwo',
    stderr: 'problem\n',
  });
  expect((await machine.run(['run', '--', 'no-such-program'])).status).toBe(127);
  await machine.step();
  expect(machine.leases).toEqual([]);
});

onEachShell('a job keeps its lease while it winds down after a signal', {}, async ({ machine }) => {
  await machine.startAgent();
  const script = 'process.on("SIGINT", () => console.log("winding down")); process.stdin.resume(); console.log("started")';
  const job = machine.start(['run', '--', process.execPath, '-e', script]);
  await job.printed('started');
  process.kill(-job.process.pid, 'SIGINT');
  await job.printed('winding down');
  await machine.step();
  expect(machine.leases).toHaveLength(1);
  job.process.kill('SIGKILL');
  expect(await job.ended).toMatchObject({ signal: 'SIGKILL' });
});

onEachShell('a zombie holds no lease, nor does a later process with the same id', {}, async ({ machine }) => {
  await machine.startAgent();
  // `cat` reaps no child.
  machine.spawn(machine.sh, ['-c', 'exec 4<&0; scale-in-lease run -- sh -c "read -r _ <&4; true" & exec cat <&3'], {}, ['pipe', 'pipe', 'pipe', 'pipe'])
    .process.stdin.end();
  await until(() => machine.leases.length === 1 && !startTimeOf(parseInt(machine.leases[0].slice(4))));
  fs.writeFileSync(fileOf(machine, `reused#${process.pid}-1`), '');
  await machine.step();
  expect(machine.leases).toEqual([]);
});

onEachShell('release ends the leases of that name and no other, and status lists the rest', {}, async ({ machine }) => {
  await machine.startAgent();
  const other = machine.spawn(which('cat'), []).process;
  const leases = [
    ['a/b', '--ttl', '60'],
    ['a/b', `--pid=${process.pid}`],
    ['a/b:2', '--ttl=3600'],
    ['.c', '--pid', `${other.pid}`],
  ];
  for (const args of leases) expect(await machine.run(['acquire', ...args])).toMatchObject({ status: 0, stderr: '' });
  for (const name of ['never-held', 'a/b']) expect(await machine.run(['release', name])).toMatchObject({ status: 0 });
  fs.writeFileSync(fileOf(machine, 'old#ttl'), '');
  fs.utimesSync(fileOf(machine, 'old#ttl'), 0, machine.clock - 90);
  expect((await status(machine)).split('\n').slice(2))
    .toEqual([`lease .c#${other.pid}-${startTimeOf(other.pid)} 61`, 'lease a/b:2 3600', 'lapsed old 90', '']);
});

onEachShell('a closed gate refuses every new lease, and lets a live one renew', {}, async ({ machine, drain, gateBecomes }) => {
  await machine.startAgent();
  for (const name of ['live', 'lapsed']) await machine.run(['acquire', name, '--ttl', '1000']);
  await drain.look();
  await gateBecomes('closed');
  fs.utimesSync(fileOf(machine, 'lapsed#ttl'), 0, machine.clock);

  const refused = { status: 75, stdout: '', stderr: 'scale-in-lease: this instance is draining and takes no new work\n' };
  expect(await machine.run(['run', '--', 'sh', '-c', 'echo started'])).toMatchObject(refused);
  expect(await machine.run(['acquire', 'job', '--pid', `${process.pid}`])).toMatchObject(refused);
  for (const name of ['job', 'lapsed'])
    expect(await machine.run(['acquire', name, '--ttl', '60'])).toMatchObject(refused);
  expect(await machine.run(['acquire', 'live', '--ttl', '2000'])).toMatchObject({ status: 0 });
  expect(machine.leases).toEqual(['lapsed#ttl', 'live#ttl']);
  expect(endOf(machine, 'live#ttl')).toBe(machine.clock + 2000);
  expect(await status(machine)).toContain('cordoned yes\n');
});

onEachShell('a gate that closes as the lease is made refuses the job, and no lease stays', {}, async ({ machine }) => {
  await machine.startAgent();
  const setGate = (state: string) => machine.write('run/scale-in-lease/gate', `${state} ${machine.clock + 60}\n`);
  for (const args of [
    ['run', 'true'],
    ['acquire', 'job', '--pid', `${process.pid}`],
    ['acquire', 'job', '--ttl', '9'],
  ]) {
    setGate('open');
    expect([await afterEachGateRead(machine, args, () => setGate('closed')), machine.leases]).toEqual([75, []]);
  }
});

onEachShell('a job waits for a gate that is missing or stale, and then gets 69', {}, async ({ machine }) => {
  const stderr = 'scale-in-lease: nothing would protect a job: the agent is not running\n';
  expect(await machine.run(['run', 'true'])).toMatchObject({ status: 69, stderr });

  await machine.startAgent();
  await machine.run(['acquire', 'live', '--ttl', '1000']);
  machine.clock += 61;
  for (const args of [['status'], ['acquire', 'job', '--ttl', '60'], ['acquire', 'live', '--ttl', '2000']]) {
    expect(await machine.run(args)).toMatchObject({ status: 69, stdout: '', stderr });
  }
  // The job that holds it is still running, and is protected again once the agent is back.
  expect([machine.leases, endOf(machine, 'live#ttl')]).toEqual([['live#ttl'], machine.clock + 2000]);

  // This job's first sleep lasts until the agent has written the gate again.
  const job = machine.spawn(machine.sh, [machine.client, 'run', 'true'], { STEPPED: 'yes' }, [
    'pipe',
    'pipe',
    'pipe',
    'pipe',
  ]);
  const sleeper = job.process.stdio[3] as NodeJS.ReadWriteStream;
  await new Promise((resolve) => sleeper.once('data', resolve));
  await machine.step();
  sleeper.write('\n');
  expect(await job.ended).toMatchObject({ status: 0 });
});

onEachShell('wait returns once the gate is open', {}, async ({ machine, gateBecomes }) => {
  machine.metadata.targetState = 'Warmed:Running';
  const waiting = machine.start(['wait']);
  await machine.startAgent();
  expect([await machine.run(['run', 'true']), waiting.process.exitCode]).toMatchObject([{ status: 75 }, null]);
  machine.metadata.targetState = 'InService';
  await gateBecomes('open');
  expect(await waiting.ended).toMatchObject({ status: 0, stdout: '', stderr: '' });
});

onEachShell('any user may take a lease and release another\'s, and none may write the gate', {}, async ({ machine }) => {
  await machine.startAgent();
  await machine.run(['acquire', 'roots', '--ttl', '60']);
  const script = 'scale-in-lease acquire mine --ttl 60 && scale-in-lease release roots && ! true 2>&- >run/scale-in-lease/gate';
  const asNobody = ['--reuid=65534', '--regid=65534', '--clear-groups', machine.sh, '-c', script];
  expect(await machine.spawn(which('setpriv'), asNobody).ended).toMatchObject({ status: 0, stderr: '' });
  expect([machine.leases, machine.list('var/lib/scale-in-lease/leases')]).toEqual([['mine#ttl'], ['mine#ttl']]);
});

onEachShell('in another pid namespace, a lease is a time that is renewed while the job runs', {}, async ({ machine }) => {
  await machine.startAgent();
  const script = 'sh "$0" run -- sh -c "echo started; read -r _"; echo finished; read -r _';
  const job = machine.spawn(which('unshare'), [
    '--pid',
    '--fork',
    '--mount-proc',
    machine.sh,
    '-c',
    script,
    machine.client,
  ]);
  await job.printed('started');
  const [lease] = machine.leases;
  expect(endOf(machine, lease)).toBe(machine.clock + 90);
  await machine.step(30);
  await until(() => endOf(machine, lease) === machine.clock + 90);
  expect(await status(machine)).toContain(`lease ${lease} 90\n`);

  job.process.stdin.write('\n');
  await until(() => machine.leases.length === 0);
});

test('systemd accepts the unit, which is enabled', inWorld({}, async ({ machine }) => {
  const unit = fs.realpathSync(machine.path('etc/systemd/system/multi-user.target.wants/scale-in-lease.service'));
  expect(spawnSync('systemd-analyze', ['verify', unit], { encoding: 'utf8' })).toMatchObject({ status: 0, stderr: '' });
  const lines = fs.readFileSync(unit, 'utf8').split('\n');
  expect(lines).toEqual(expect.arrayContaining(['Restart=always', 'KillMode=process', 'DefaultDependencies=no']));
}));

/** Runs the installer with no root, where it cannot touch this host: on empty folders, in namespaces of its own. */
function installForReal(machine: Machine, before: string) {
  const folders = ['/etc', '/run', '/var/lib', '/var/log', '/usr/local/bin'];
  const mounts = folders.map((folder) => `${which('mount')} -n -t tmpfs tmpfs ${folder}`);
  const install = installCommands({ table: TABLE, region: REGION, keyPrefix: KEY_PREFIX });
  const script = [...mounts, before, ...install, 'echo installed', 'while read -r line; do eval "$line"; done'].join(
    '\n',
  );
  const args = ['--mount', '--pid', '--fork', '--mount-proc', '--kill-child', machine.sh, '-ec', script];
  return machine.spawn(which('unshare'), args, { SCALE_IN_LEASE_ROOT: undefined });
}

test('with systemd, the installer has it start the agent', inWorld({}, async ({ machine }) => {
  machine.replace('systemctl', 'echo "$@"');
  const host = installForReal(machine, 'mkdir -p /run/systemd/system');
  host.process.stdin.end('grep ExecStart /etc/systemd/system/multi-user.target.wants/scale-in-lease.service\n');
  const stdout = 'daemon-reload\nrestart --no-block scale-in-lease\ninstalled\nExecStart=/usr/local/bin/scale-in-lease agent\n';
  expect(await host.ended).toMatchObject({ status: 0, stdout, stderr: '' });
}));

test('with no systemd, the installer starts a loop that restarts the agent', inWorld({ realTools: true }, async ({ machine }) => {
  const host = installForReal(machine, '');
  const wait = '/usr/local/bin/scale-in-lease wait';
  const crash = 'read -r agent </run/scale-in-lease/agent; kill -9 "${agent%-*}"; rm /run/scale-in-lease/gate';
  host.process.stdin.end(`${wait}; ${crash}; ${wait}; cat /var/log/scale-in-lease\n`);
  const { status: exitStatus, stdout } = await host.ended;
  expect([exitStatus, stdout.match(/the gate is open/g)?.length]).toEqual([0, 2]);
}));

test('the scripts and the lines that install them pass ShellCheck as POSIX sh', () => {
  const sources = ['scale-in-lease.sh', 'install.sh'].map((file) =>
    fs.readFileSync(path.join(__dirname, '../../client', file)));
  for (const input of [
    ...sources,
    installCommands({ table: 'table', region: 'region', keyPrefix: 'prefix' }).join('\n'),
  ]) {
    expect(spawnSync('shellcheck', ['--shell=sh', '-'], { input, encoding: 'utf8' })).toMatchObject({
      status: 0,
      stdout: '',
    });
  }
});
