/** The bundled CLI: its start-up beside a bare Node, and both commands on small and large groups. */
import { spawnSync } from 'node:child_process';
import type { PolicySettings } from '../src/core/policy-settings';
import { CLI_APIS, CPU, LEAST_CPU, wireHook, wirePolicy } from '../test/cli/accounts';
import { CLI, runCli } from '../test/cli/run-cli';
import { GROUP } from '../test/stand-in/account';
import { beginTransition } from '../test/stand-in/lifecycle';
import { StandIn } from '../test/stand-in/server';
import { medians, type Row } from './measure';

const LATENCY_MS = 50;
const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const TAGS = Object.fromEntries(Array.from({ length: 9 }, (_, n) => [`tag-${n}`, `value-${n}-of-workers`]));
const RULES: PolicySettings = {
  signals: [{ kind: 'hold', key: 'keep' }, { kind: 'age' }, CPU],
  protect: [{ test: 'above', signal: 0, limit: 0 }, { test: 'below', signal: 1, limit: 600 }],
  prefer: [{ order: 'lowest', signal: 2 }],
};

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

/** A tenth of the group is held, and one in a hundred drains. */
async function onGroup(aws: StandIn, command: string, size: number, rules = RULES): Promise<Row> {
  const [ms] = await medians(size > 1000 ? 1 : 5, async () => {
    aws.reset();
    wirePolicy(aws.account, rules);
    wireHook(aws.account);
    for (let n = 0; n < size; n++) {
      const tags = n % 10 === 0 ? { ...TAGS, keep: 'true' } : TAGS;
      const instance = aws.account.launch({
        zone: ZONES[n % ZONES.length],
        tags,
        metrics: { CPUUtilization: (((n * 7919) % size) / size) * 100 },
      });
      if (n % 100 === 99) beginTransition(aws, instance, 'terminate');
    }
    aws.latency = LATENCY_MS;
    const start = performance.now();
    const { status, stdout, stderr } = await runCli([command, GROUP], { env: aws.env });
    if (status !== 0 || stdout.includes('not-examined')) throw new Error(`${command} ended with ${status}: ${stderr}${stdout}`);
    return performance.now() - start;
  });
  const throttled = aws.calls.filter(({ error }) => /Throttl|LimitExceeded/.test(error ?? '')).length;
  return {
    work: `${command}${rules === LEAST_CPU ? ' by CPU alone' : ''}, ${size.toLocaleString('en-US')} instances, ${LATENCY_MS} ms a call`,
    result: `${(ms / 1000).toFixed(2)} s, ${aws.calls.length} calls, ${throttled} throttled`,
  };
}

export async function run(): Promise<Row[]> {
  const rows = [await help()];
  const aws = await StandIn.start(...CLI_APIS);
  try {
    for (const command of ['doctor', 'explain'])
      for (const size of [10, 1000, 30_000]) rows.push(await onGroup(aws, command, size));
    rows.push(await onGroup(aws, 'explain', 30_000, LEAST_CPU));
  } finally {
    await aws.stop();
  }
  return rows;
}
