/** The policy function from a cold start, beside a hand-written handler on the unbundled SDK. */
import * as path from 'node:path';
import { Duration } from 'aws-cdk-lib';
import { Preference, Protection, Signal } from 'cdk-scale-in';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../test/policy/harness';
import type { Instance } from '../test/stand-in/account';
import { cloudWatchState } from '../test/stand-in/cloudwatch';
import { policyRequest } from '../test/stand-in/request';
import { StandIn } from '../test/stand-in/server';
import type { DeployedFunction } from '../test/support/deployment';
import { invokeCold } from '../test/support/function-process';
import { cpuLimiter } from './cpu-limiter';
import { median, medians, untilIdle, type Row } from './measure';

const plainBeside = ({ memorySize }: DeployedFunction) =>
  ({ directory: path.join(__dirname, 'plain'), environment: {}, memorySize });
const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
const OWN_TAGS = Object.fromEntries(
  ['Name', 'team', 'service', 'stage', 'owner', 'cost-center', 'version', 'commit', 'pipeline'].map((key) => [
    key,
    `${key}-of-workers`,
  ]),
);
const LARGEST = 30_000;
/** What Lambda gives a function of 512 MB. */
const SMALL_SHARE = 0.29;

const guarded = (maxCapacity = LARGEST) => deployPolicy({
  protect: [Protection.tagged('keep'), Protection.youngerThan(Duration.minutes(10))],
  prefer: [Preference.lowest(Signal.cpuUtilization())],
}, {}, { maxCapacity });

/** No two have the same CPU. Those held are kept by a tag and by their age in turn. */
function launchFleet(aws: StandIn, size: number, isHeld: (n: number) => boolean = () => false, zones = ZONES) {
  aws.reset();
  let held = 0;
  const free: Instance[] = [];
  const fleet = Array.from({ length: size }, (_, n) => {
    const hold = !isHeld(n) ? {} : held++ % 2 ? { tags: { ...OWN_TAGS, keep: 'true' } } : { launchTime: Date.now() };
    const metrics = { CPUUtilization: (n * 7919) % size / size * 100 };
    const instance = aws.account.launch({ zone: zones[n % zones.length], tags: OWN_TAGS, metrics, ...hold });
    if (!isHeld(n)) free.push(instance);
    return instance;
  });
  const best = (count: number) => free.filter(({ zone }) => zone === zones[0])
    .sort((a, b) => a.metrics.CPUUtilization! - b.metrics.CPUUtilization!).slice(0, count).map(({ id }) => id).sort();
  return { fleet, free, best };
}

function expectExact(ids: string[], expected: string[]): void {
  if (String(ids) !== String(expected)) throw new Error(`The answer was [${ids}], not [${expected}]`);
}

const versus = (ours: number, plain: number) => `${ours.toFixed(0)} ms against ${plain.toFixed(0)} ms, ${(plain / ours).toFixed(1)}x`;

async function leastCpu(aws: StandIn, size: number): Promise<Row> {
  const policy = deployPolicy({}, {}, { maxCapacity: size });
  const { fleet, best } = launchFleet(aws, size, undefined, ZONES.slice(0, 1));
  const request = policyRequest(fleet, 2);
  await untilIdle();
  const [ours, plain] = await medians(21, async () => {
    const { ids, ms } = await policy.ask(aws, request);
    expectExact(ids, best(2));
    return ms;
  }, async () => (await invokeCold(plainBeside(policy.fn), aws.env, request)).ms);
  return {
    work: `Cold, least CPU, ${size} candidates`,
    result: versus(ours, plain),
    goal: '3x',
    met: plain / ours >= 3,
  };
}

/** The process is held to that share from its start, and `TimeUsed` counts from then. */
async function smallShare(aws: StandIn): Promise<Row> {
  const policy = guarded(200);
  const { fleet, best } = launchFleet(aws, 200, (n) => n % 10 === 0);
  aws.latency = 100;
  await untilIdle();
  const times: number[] = [];
  for (let round = 0; round < 7; round++) {
    const limiter = await cpuLimiter(SMALL_SHARE);
    const fn = policy.start(aws);
    limiter.limit(fn.pid);
    const { ids, record } = outcomeOf(await fn.invoke(policyRequest(fleet, 10)).finally(limiter.release));
    await fn.stop();
    times.push(String(ids) === String(best(10)) ? record.TimeUsed : Infinity);
  }
  const exact = times.filter(Number.isFinite);
  return {
    work: `Cold, 200 candidates on ${SMALL_SHARE} of a core, a tenth held, 100 ms a call`,
    result: `${exact.length} of ${times.length} exact, ${median(exact)} ms, slowest ${Math.max(...exact)} ms`,
    goal: 'exact, 1,500 ms',
    met: Math.max(...times) <= 1500,
  };
}

async function largest(aws: StandIn): Promise<Row[]> {
  const policy = guarded();
  const { fleet, best } = launchFleet(aws, LARGEST, (n) => n % 10 === 0);
  const request = policyRequest(fleet, 10);
  aws.latency = 100;
  await untilIdle();
  let memory = 0;
  let inexact = 0;
  const [ours, plain] = await medians(3, async () => {
    aws.calls = [];
    const { ids, ms, peakMemory } = await policy.ask(aws, request);
    inexact += Number(String(ids) !== String(best(10)));
    memory = Math.max(memory, peakMemory / 2 ** 20);
    return ms;
  }, async () => (await invokeCold(plainBeside(policy.fn), aws.env, request)).ms);

  const metrics = Object.assign(aws.account.state(cloudWatchState), { bought: 0 });
  const fn = policy.start(aws);
  const calls = [];
  for (let call = 0; call < 3; call++) calls.push(outcomeOf(await fn.invoke(request, { clockOffset: call * 11_000 })));
  await fn.stop();
  const exactCalls = calls.filter(({ ids }) => String(ids) === String(best(10))).length;
  const logKb = Math.max(...calls.map(({ logs }) => Buffer.byteLength(logs.join('\n')) / 1024));

  return [{
    work: 'Cold, 30,000 candidates, a tenth held, 100 ms a call',
    result: `${inexact ? `${inexact} NOT exact` : 'exact'}, ${versus(ours, plain)}, ${memory.toFixed(0)} MB`,
    goal: 'under 1 s, 400 MB',
    met: inexact === 0 && ours < 1000 && memory < 400,
  }, {
    work: 'Three such calls in a row',
    result: `${exactCalls} exact, ${calls.map(({ ms }) => ms.toFixed(0)).join(', ')} ms, ${metrics.bought} metrics bought, ${logKb.toFixed(0)} KB of log`,
    goal: 'none twice, 64 KB',
    met: exactCalls === 3 && metrics.bought <= LARGEST && logKb < 64,
  }];
}

/** The free one is the worst-ranked, so it is read last. */
async function needle(aws: StandIn): Promise<Row> {
  const { fleet, free: [free] } = launchFleet(aws, LARGEST, (n) => n !== LARGEST - 1);
  free.metrics.CPUUtilization = 100;
  const request = policyRequest(fleet, ZONES.map((zone) => ({ zone, capacity: 1 })));
  const fn = guarded().start(aws);
  const times: number[] = [];
  let ids: string[] = [];
  await untilIdle();
  while (ids.length === 0 && times.length < 20) {
    const clockOffset = times.length * 11_000;
    aws.now = () => Date.now() + clockOffset;
    const outcome = outcomeOf(await fn.invoke(request, { clockOffset }));
    times.push(Math.max(outcome.ms, outcome.record.TimeUsed));
    ids = outcome.ids;
  }
  await fn.stop();
  expectExact(ids, [free.id]);
  const throttled = aws.calls.filter(({ error }) => error).length;
  return {
    work: '30,000 candidates, all held but the worst-ranked',
    result: `found in call ${times.length}, slowest ${Math.max(...times).toFixed(0)} ms, ${throttled} requests throttled`,
    goal: '5 calls, 1,500 ms',
    met: times.length <= 5 && Math.max(...times) <= 1500,
  };
}

export async function run(): Promise<Row[]> {
  const aws = await StandIn.start(...POLICY_APIS);
  try {
    return [
      await leastCpu(aws, 10),
      await leastCpu(aws, 500),
      await smallShare(aws),
      ...await largest(aws),
      await needle(aws),
    ];
  } finally {
    await aws.stop();
  }
}
