/** The simulator, through the bundled CLI: start-up, reading and every policy of the scenario included. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import * as path from 'node:path';
import { parse } from 'yaml';
import { median, type Row } from './measure';

const ROOT = path.join(__dirname, '..');
const CLI = path.join(ROOT, 'assets', 'cli', 'index.js');
const REPORT_USAGE = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

const week = parse(readFileSync(path.join(ROOT, 'examples', 'scenarios', 'ci-week.yaml'), 'utf8'));

/** A predefined policy, and a function with and without a metric and a drain. */
const POLICIES = [
  'Default',
  'OldestInstance',
  { name: 'Least CPU', prefer: [{ lowest: 'cpu' }] },
  { name: 'Leases', workLeases: true, protect: ['leased'] },
];

/** The shipped week, with as much work as keeps about 1,000 instances paid for on average. */
function largeWeek(count: number) {
  const seconds = 2800 * 100_000 / count;
  return {
    ...week,
    group: { ...week.group, maxCapacity: 4000 },
    jobs: { ...week.jobs, count, duration: { median: `${seconds}s`, p95: `${5 * seconds}s` }, retry: false },
    policies: POLICIES,
  };
}

function traceOf(count: number): string {
  const rows = Array.from({ length: count }, (_, n) => {
    const start = new Date(Date.UTC(2025, 0, 6) + Math.floor(n * 604_800_000 / count));
    return `${start.toISOString()},${(600 + n * 7919 % 7200) * 100_000 / count}`;
  });
  return ['start,duration', ...rows].join('\n');
}

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

function measure(folder: string, scenario: object, rounds = 3) {
  const file = path.join(folder, 'scenario.json');
  writeFileSync(file, JSON.stringify(scenario));
  const runs = Array.from({ length: rounds }, () => {
    const started = performance.now();
    const command = [CLI, 'simulate', file, '--json', '--html', path.join(folder, 'report.html')];
    const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', REPORT_USAGE, ...command]);
    if (status !== 0) throw new Error(String(stderr));
    // One for each policy's process, and the command's own last.
    const usages: NodeJS.ResourceUsage[] = String(stderr).match(/^\{.*/gm)!.map((line) => JSON.parse(line));
    const peaks = usages.map(({ maxRSS }) => maxRSS / 1024);
    const largestAtOnce = peaks.slice(0, -1).sort((a, b) => b - a).slice(0, availableParallelism());
    const instances = JSON.parse(String(stdout)).policies[0].instanceHours / 168;
    return {
      seconds: (performance.now() - started) / 1000,
      cpu: sum(usages.map(({ userCPUTime, systemCPUTime }) => (userCPUTime + systemCPUTime) / 1e6)),
      megabytes: sum([...largestAtOnce, peaks.at(-1)!]),
      instances,
    };
  });
  const [seconds, cpu, megabytes, instances] = (['seconds', 'cpu', 'megabytes', 'instances'] as const).map((field) =>
    median(runs.map((one) => one[field])));
  const result = `${seconds.toFixed(1)} s (${cpu.toFixed(1)} s of CPU), ${Math.round(megabytes)} MB, ${Math.round(instances).toLocaleString('en-US')} instances on average`;
  return { seconds, cpu, megabytes, result };
}

export async function run(): Promise<Row[]> {
  const folder = mkdtempSync(path.join(tmpdir(), 'bench-simulate-'));
  const rows: Row[] = [];
  const quick = (work: string, scenario: object) => {
    const measured = measure(folder, scenario);
    rows.push({
      work,
      result: measured.result,
      goal: 'under 10 s and 1 GB',
      met: measured.seconds < 10 && measured.megabytes < 1000,
    });
    return measured;
  };
  const tenfold = (work: string, scenario: object, base: { cpu: number }) => {
    const { cpu, result } = measure(folder, scenario, 1);
    rows.push({
      work,
      result: `${(cpu / base.cpu).toFixed(1)}x: ${result}`,
      goal: 'at most about 10x',
      met: cpu / base.cpu < 12,
    });
  };
  const traced = (count: number) => {
    writeFileSync(path.join(folder, 'jobs.csv'), traceOf(count));
    return { ...largeWeek(count), jobs: { trace: 'jobs.csv' } };
  };
  try {
    rows.push({ work: 'the shipped week: 3 policies, 10,000 jobs', result: measure(folder, week).result });
    tenfold(
      '1,000,000 generated jobs',
      largeWeek(1_000_000),
      quick('a week, 4 policies, 100,000 generated jobs', largeWeek(100_000)),
    );
    quick('the same week, leases alone', { ...largeWeek(100_000), policies: POLICIES.slice(-1) });
    const base = quick('a week, 4 policies, 100,000 jobs from a trace', traced(100_000));
    tenfold('1,000,000 jobs from a trace', traced(1_000_000), base);
    for (const count of [100, 1_000_000]) {
      // A run of one minute, so that reading is all the work.
      const scenario = { ...traced(count), duration: '1m', events: [], policies: ['Default'] };
      const { seconds, megabytes } = measure(folder, scenario);
      const result = `${seconds.toFixed(2)} s, ${Math.round(megabytes)} MB`;
      rows.push({ work: `reading a trace of ${count.toLocaleString('en-US')} jobs`, result });
    }
    quick('a week in which every scale-in is refused, 100,000 jobs', {
      ...largeWeek(100_000),
      group: { maxCapacity: 1000, instances: [{ count: 1000, tags: { keep: 'yes' } }] },
      policies: [{ name: 'stalled', workLeases: true, protect: ['leased', { tagged: 'keep' }] }],
    });
    return rows;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
