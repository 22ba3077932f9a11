import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import * as path from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Progress } from '../../cli/simulator/progress';
import { CLI, runCli } from '../cli/run-cli';
import { folder, save } from './harness';

const read = (...parts: string[]) => readFileSync(path.join(...parts), 'utf8');
const ROOT = path.join(__dirname, '..', '..');

const simulate = (args: string[], input?: string) => runCli(['simulate', ...args], { cwd: folder, input });
const small = (fields = {}) => JSON.stringify({
  version: 1,
  duration: '2h',
  group: { maxCapacity: 9 },
  scaling: { targetUtilization: 80 },
  jobs: { count: 20, duration: '9m' },
  policies: ['Default'],
  ...fields,
});

test('--example prints the shipped week', async () => {
  const stdout = read(ROOT, 'examples', 'scenarios', 'ci-week.yaml');
  expect(await simulate(['--example'])).toEqual({ status: 0, stdout, stderr: '' });
});

test('the demand and the assumptions are on the terminal, in the report and in the JSON', async () => {
  save('demand.csv', 'start,duration\n0,30m\n0,90m\n1h,5h\n');
  const jobs = { trace: 'demand.csv', perInstance: 2, placement: 'pack', retry: false };
  const scenario = small({ jobs, policies: [{ name: 'Ours', workLeases: true, prefer: [{ lowest: 'leases' }] }] });
  const { demand, assumptions } = JSON.parse((await simulate(['-', '--json'], scenario)).stdout);
  expect(demand).toMatchObject({ instanceHours: 1.5, medianJobSeconds: 5400, p95JobSeconds: 18_000 });
  expect([0, 60, 100, 167].map((part) => demand.instances[part])).toEqual([1, 0.5, 1, 0.5]);
  expect(assumptions).toEqual(expect.arrayContaining([
    'A job goes to the fullest instance with a free slot (jobs.placement).',
    'A killed job is not run again (jobs.retry).',
    'Ours: With no stop command, the worker stops at its first refused job.',
    'Ours: The policy learns of a job up to 12s late, from the lease agent.',
  ]));

  const { stdout } = await simulate(['-', '--html', 'demand.html'], scenario);
  for (const page of [stdout, read(folder, 'demand.html')]) {
    for (const sentence of [...assumptions, 'The jobs alone fill 2 instance hours']) expect(page).toContain(sentence);
  }
  expect(read(folder, 'demand.html')).toContain('<polygon');
});

const onLinux = process.platform === 'linux' ? test : test.skip;

onLinux('eight policies run in 2 GB of address space', () => {
  const policies = Array.from({ length: 8 }, (_, n) => ({ name: `Policy ${n}` }));
  const command = ['-c', 'ulimit -v 2000000 && exec "$@"', 'sh', process.execPath, CLI, 'simulate', '-', '--json'];
  const stdout = execFileSync('sh', command, { input: small({ policies }), encoding: 'utf8' });
  expect(JSON.parse(stdout).policies).toMatchObject(policies);
});

onLinux('a policy whose process is killed is named, and no figures are printed', async () => {
  const command = spawn(process.execPath, [CLI, 'simulate', '-']);
  command.stdin.end(small({ duration: '92d', jobs: { count: 2_000_000, duration: '9m' } }));
  const ended = Promise.all([text(command.stdout), text(command.stderr), once(command, 'close')]);
  const child = () => Number(read(`/proc/${command.pid}/task/${command.pid}/children`));
  while (!child()) await sleep(5);
  process.kill(child(), 'SIGKILL');
  const [stdout, stderr, [status]] = await ended;
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr).toContain('The simulation of "Default" was ended by SIGKILL');
});

test('--json prints one document that says it is simulated, and is the same each time for a seed', async () => {
  const [first, again, other] = await Promise.all(
    [1, 1, 2].map(async (seed) => JSON.parse((await simulate(['-', '--json'], small({ seed }))).stdout)),
  );
  expect(first).toMatchObject({
    version: 1,
    simulated: true,
    jobs: 20,
    durationSeconds: 7200,
    policies: [{ name: 'Default', longestStallSeconds: 0 }],
  });
  const [{ series, instanceHours }] = first.policies;
  expect(series.instances.reduce((sum, count) => sum + count) * 2 / series.hours.length).toBeCloseTo(instanceHours, 2);
  expect(again).toEqual(first);
  expect(other.policies).not.toEqual(first.policies);
});

test('names stay text on the terminal, in the report and in the plot', async () => {
  const name = '<script>"&\u001b[2J\n</title>';
  const stuck = { name, protect: [{ youngerThan: '9h' }] };
  const scenario = small({ name, policies: [stuck], events: [{ at: '30m', instanceRefresh: {} }] });
  const { stdout } = await simulate(['-', '--html', 'names.html', '--plot', 'names.svg'], scenario);
  expect(stdout).toContain('<script>"&\\u001b[2J\\u000a</title>: 1 instance refresh failed');
  for (const text of [stdout, read(folder, 'names.html'), read(folder, 'names.svg')])
    expect(text).not.toContain('\u001b');
  for (const file of ['names.html', 'names.svg']) {
    expect(read(folder, file)).toContain('&lt;script&gt;&quot;&amp;');
    expect(read(folder, file)).not.toContain('<script');
  }
});

test('what the table would hide is said under it', async () => {
  const policies = [
    { name: 'Hasty', drainHook: { timeout: '1m', steps: ['drainEcs'] } },
    { name: 'Patient', protectWhileBusy: true },
  ];
  const events = [{ at: '90m', instanceRefresh: {} }];
  const { stdout } = await simulate(
    ['-'],
    small({ group: { maxCapacity: 1 }, jobs: { count: 20, duration: '5h' }, events, policies }),
  );
  expect(stdout.split('\n\n')[3].split('\n')).toEqual([
    'Hasty: 1 drain timed out.',
    'Hasty: The run ended with 19 jobs in the queue.',
    'Patient: 1 instance refresh did not finish before the next one or the end of the run.',
    'Patient: The run ended with 19 jobs in the queue.',
  ]);
});

test('the report loads nothing, and has no gap in it when nothing happens', async () => {
  await simulate(
    ['-', '--html', 'empty.html'],
    small({ duration: '1m', jobs: { count: 0 }, policies: ['Default', 'OldestInstance'] }),
  );
  const html = read(folder, 'empty.html');
  expect(html.match(/None, under any policy/g)).toHaveLength(4);
  expect(html).not.toMatch(/src=|href=|url\(|@import|NaN|undefined|Infinity/);
});

test('a trace is found beside its scenario, wherever the command runs', async () => {
  save('beside.csv', 'start,duration\n0,60\n');
  const { stdout } = await runCli(['simulate', save('beside.json', small({ jobs: { trace: '.\\beside.csv' } }))], {
    cwd: ROOT,
  });
  expect(stdout).toContain('Simulated: 1 job over 2h');
});

test.each([
  [[], 'No scenario is given'],
  [['absent.yaml'], 'Cannot read absent.yaml: no such file or directory'],
  [['bad.yaml'], 'bad.yaml, line 2: duration is "soon"'],
  [['good.json', '--html', 'nowhere/report.html'], 'Cannot write nowhere/report.html'],
  [['good.json', '--html', 'bad.yaml'], '--html would overwrite bad.yaml'],
  [['good.json', '--example'], '--example only prints a YAML scenario'],
])('simulate %j ends with one line and status 2', async (args, message) => {
  save('good.json', small());
  save('bad.yaml', 'version: 1\nduration: soon\n');
  const { status, stdout, stderr } = await simulate(args);
  expect([status, stdout, stderr.split('\n')]).toEqual([2, '', [expect.stringContaining(`error: ${message}`), '']]);
});

describe('progress', () => {
  function written(isTTY: boolean, times: number[]) {
    let [now, text] = [0, ''];
    const progress = new Progress({ isTTY, write: (chunk) => Boolean(text += chunk) }, () => now);
    for (now of times) progress.show(now / 20_000);
    progress.end();
    return text;
  }

  test('is not shown on a short run', () => {
    expect(written(true, [100, 900]) + written(false, [100, 4000])).toBe('');
  });

  test('is one line on a terminal, and is gone at the end', () => {
    expect(written(true, [1000, 1050, 2000])).toBe('\rSimulating: 5%\rSimulating: 10%\r\x1b[K');
  });

  test('is a plain line every five seconds in a log', () => {
    expect(written(false, [5000, 6000, 10_000])).toBe('Simulating: 25%\nSimulating: 50%\n');
  });
});
