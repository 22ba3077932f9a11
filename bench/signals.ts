/** The ECS, HTTP and function signals through the policy bundle: small and large, with and without AWS's latency. */
import * as ecsConstructs from 'aws-cdk-lib/aws-ecs';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Preference, Protection, Signal } from 'cdk-scale-in';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../test/policy/harness';
import { Servers } from '../test/signals/servers';
import type { Instance } from '../test/stand-in/account';
import { ecs, ecsState } from '../test/stand-in/ecs';
import { functionsState, lambdaInvoke } from '../test/stand-in/lambda-invoke';
import { policyRequest } from '../test/stand-in/request';
import { StandIn } from '../test/stand-in/server';
import { untilIdle, type Row } from './measure';

const MOST_CALLS = 20;
const CALL_INTERVAL_MS = 11_000;

type Policy = ReturnType<typeof deployPolicy>;
/** Makes the fleet, in which every instance is busy but one. */
type Populate = (fleet: Instance[], idle: Instance) => void;

/** Calls as Auto Scaling does, from a cold start, until the one idle instance is named; then once more. */
async function findIdle(aws: StandIn, work: string, policy: Policy, size: number, latency: number, populate: Populate): Promise<Row> {
  aws.reset();
  aws.latency = latency;
  let clockOffset = 0;
  aws.now = () => Date.now() + clockOffset;
  const fleet = Array.from({ length: size }, (_, n) => aws.account.launch({ zone: `us-east-1${'abc'[n % 3]}` }));
  const idle = fleet[Math.floor(size * 0.87)];
  populate(fleet, idle);
  const request = policyRequest(fleet, [{ zone: idle.zone, capacity: 1 }]);
  await untilIdle();

  const environment = policy.start(aws);
  const times: number[] = [];
  const call = async () => {
    const { ids, ms } = outcomeOf(await environment.invoke(request, { clockOffset }));
    if (ids.some((id) => id !== idle.id)) throw new Error(`${work}: the answer [${ids}] names a busy instance`);
    times.push(ms);
    clockOffset += CALL_INTERVAL_MS;
    return ids.length > 0;
  };
  try {
    let calls = 1;
    while (!await call() && calls <= MOST_CALLS) calls++;
    await call();
    const throttled = aws.calls.filter(({ error }) => error).length;
    return {
      work: `${work}, ${size.toLocaleString('en-US')} candidates, ${latency} ms a request`,
      result: `cold ${times[0].toFixed(0)} ms, warm ${times.at(-1)!.toFixed(0)} ms; ${calls > MOST_CALLS ? 'not found' : `found in call ${calls}`}; ${throttled} throttled`,
      goal: 'found, every call under 1.5 s, none throttled',
      met: calls <= MOST_CALLS && Math.max(...times) < 1500 && throttled === 0,
    };
  } finally {
    await environment.stop();
  }
}

const rulesFor = (signal: Signal, ranked = false) => ({ protect: [Protection.above(signal, 0)], prefer: ranked ? [Preference.lowest(signal)] : [] });

async function ecsRows(aws: StandIn): Promise<Row[]> {
  const policy = (ranked: boolean) => deployPolicy(({ stack }) => rulesFor(Signal.ecsTasks(new ecsConstructs.Cluster(stack, 'Cluster')), ranked));
  const [plain, ranked] = [policy(false), policy(true)];
  const rows: Row[] = [];
  const cases = [[10, 1, 0, plain], [2000, 1, 0, plain], [2000, 1, 100, plain], [2000, 3, 30, plain], [5000, 1, 30, ranked]] as const;
  for (const [size, daemons, latency, used] of cases) {
    rows.push(await findIdle(aws, `ecsTasks, daemons: ${daemons}${used === ranked ? ', also ranked' : ''}`, used, size, latency, (fleet, idle) => {
      const cluster = aws.account.state(ecsState);
      const names = Array.from({ length: daemons }, (_, n) => `daemon-${n}`);
      for (const name of names) cluster.services.set(name, 'DAEMON');
      for (const instance of fleet) cluster.register(instance.id, ...names, ...Array(instance === idle ? 0 : 10 - daemons).fill('web'));
    }));
  }
  return rows;
}

async function httpRows(aws: StandIn): Promise<Row[]> {
  const servers = new Servers();
  const [idleAt, busyAt, silentAt] = [await servers.add('0'), await servers.add('2'), await servers.add(() => {})];
  const policy = deployPolicy(({ vpc }) => ({ vpc, ...rulesFor(Signal.http({ port: servers.port, path: '/jobs' })) }));
  const rows: Row[] = [];
  for (const [size, latency, silent] of [[10, 0, false], [1000, 0, false], [1000, 100, true], [10_000, 100, true]] as const) {
    rows.push(await findIdle(aws, `http${silent ? ', a tenth silent' : ''}`, policy, size, latency, (fleet, idle) => {
      fleet.forEach((instance, n) => (instance.privateAddress = instance === idle ? idleAt : silent && n % 10 === 1 ? silentAt : busyAt));
    }));
  }
  await servers.stop();
  return rows;
}

async function functionRows(aws: StandIn): Promise<Row[]> {
  const policy = deployPolicy(({ stack }) => rulesFor(Signal.fromFunction(lambda.Function.fromFunctionName(stack, 'Busy', 'busy'))));
  const rows: Row[] = [];
  for (const [size, latency] of [[10, 0], [30_000, 100]]) {
    rows.push(await findIdle(aws, 'fromFunction', policy, size, latency, (_fleet, idle) => {
      aws.account.state(functionsState).set('busy', ({ instanceIds }: { instanceIds: string[] }) =>
        ({ values: Object.fromEntries(instanceIds.map((id) => [id, Number(id !== idle.id)])) }));
    }));
  }
  return rows;
}

export async function run(): Promise<Row[]> {
  const aws = await StandIn.start(...POLICY_APIS, ecs, lambdaInvoke);
  try {
    return [...await ecsRows(aws), ...await httpRows(aws), ...await functionRows(aws)];
  } finally {
    await aws.stop();
  }
}
