/** The bundled CLI: its start-up beside a bare Node, and both commands on small and large groups. */
import { spawnSync } from 'node:child_process';
import type { PolicySettings } from '../src/core/policy-settings';
import { CLI_APIS, CPU, LEAST_CPU, setCallMetrics, wireHook, wirePolicy } from '../test/cli/accounts';
import { CLI, runCli } from '../test/cli/run-cli';
import { GROUP } from '../test/stand-in/account';
import { ecs, ecsState } from '../test/stand-in/ecs';
import { beginTransition } from '../test/stand-in/lifecycle';
import { addTargetTracking } from '../test/stand-in/scaling';
import { StandIn } from '../test/stand-in/server';
import { medians, type Row } from './measure';

const LATENCY_MS = 50;
const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const TAGS = Object.fromEntries(Array.from({ length: 9 }, (_, n) => [`tag-${n}`, `value-${n}-of-workers`]));
const RULES = {
  'tags, age and CPU': {
    signals: [{ kind: 'hold', key: 'keep' }, { kind: 'age' }, CPU],
    protect: [{ test: 'above', signal: 0, limit: 0 }, { test: 'below', signal: 1, limit: 600 }],
    prefer: [{ order: 'lowest', signal: 2 }],
  },
  'CPU alone': LEAST_CPU,
  'ECS tasks': {
    signals: [{ kind: 'ecsTasks', cluster: 'workers' }],
    protect: [{ test: 'above', signal: 0, limit: 0 }],
    prefer: [],
  },
} satisfies Record<string, PolicySettings>;

function timeNode(...args: string[]): number {
  const start = performance.now();
  // Settings such as extra certificates would slow both, and so flatter the ratio.
  if (spawnSync(process.execPath, args, { env: {} }).status !== 0) throw new Error(`node ${args.join(' ')} failed`);
  return performance.now() - start;
}

async function help(): Promise<Row> {
  const [ours, bare] = await medians(21, () => timeNode(CLI, '--help'), () => timeNode('-e', '0'));
  const result = `${ours.toFixed(0)} ms against ${bare.toFixed(0)} ms, ${(ours / bare).toFixed(1)}x`;
  return { work: '--help, against a bare Node', result, goal: 'under 3x', met: ours < 3 * bare };
}

/** A tenth of the group is tagged to stay, one in a hundred drains, and one in fifty runs no task but its daemon. */
function build(aws: StandIn, size: number, rules: keyof typeof RULES): void {
  aws.reset();
  const { account } = aws;
  wirePolicy(account, RULES[rules]);
  wireHook(account);
  setCallMetrics(account, {});
  addTargetTracking(account, 'cpu');
  account.state(ecsState).services.set('agent', 'DAEMON');
  for (let n = 0; n < size; n++) {
    const instance = account.launch({
      zone: ZONES[n % ZONES.length],
      tags: n % 10 === 0 ? { ...TAGS, keep: 'true' } : TAGS,
      metrics: { CPUUtilization: (n * 7919) % size / size * 100 },
    });
    if (n % 100 === 9) beginTransition(aws, instance, 'terminate');
    if (rules === 'ECS tasks') account.state(ecsState).register(instance.id, 'agent', ...(n % 50 === 7 ? [] : ['web']));
  }
  account.group().fields.DesiredCapacity = size - Math.ceil(size / 100) - 1;
  aws.latency = LATENCY_MS;
}

async function onGroup(aws: StandIn, command: string, size: number, rules: keyof typeof RULES): Promise<Row> {
  const [ms] = await medians(size >= 1000 ? 1 : 5, async () => {
    build(aws, size, rules);
    const start = performance.now();
    const { status, stdout, stderr } = await runCli([command, GROUP], { env: aws.env });
    if (status !== 0 || stdout.includes('not-examined')) throw new Error(`${command} ended with ${status}: ${stderr}${stdout}`);
    return performance.now() - start;
  });
  const throttled = aws.calls.filter(({ error }) => /Throttl|LimitExceeded/.test(error ?? '')).length;
  const what = command === 'explain' ? `explain by ${rules}` : command;
  return {
    work: `${what}, ${size.toLocaleString('en-US')} instances, ${LATENCY_MS} ms a call`,
    result: `${(ms / 1000).toFixed(2)} s, ${aws.calls.length} calls, ${throttled} throttled`,
  };
}

export async function run(): Promise<Row[]> {
  const rows = [await help()];
  const aws = await StandIn.start(...CLI_APIS, ecs);
  try {
    for (const command of ['doctor', 'explain']) {
      for (const size of [10, 1000, 30_000]) rows.push(await onGroup(aws, command, size, 'tags, age and CPU'));
    }
    rows.push(await onGroup(aws, 'explain', 30_000, 'CPU alone'), await onGroup(aws, 'explain', 1000, 'ECS tasks'));
  } finally {
    await aws.stop();
  }
  return rows;
}
