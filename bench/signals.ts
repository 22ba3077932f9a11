/** The ECS, HTTP and function signals through the policy bundle: small and large, with and without AWS's latency. */
import * as ecsConstructs from 'aws-cdk-lib/aws-ecs';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Preference, Protection, Signal } from 'cdk-scale-in';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../test/policy/harness';
import pem from '../test/signals/certificates.json';
import { Servers } from '../test/signals/servers';
import type { Instance } from '../test/stand-in/account';
import { ecs, ecsState } from '../test/stand-in/ecs';
import { functionsState, lambdaInvoke } from '../test/stand-in/lambda-invoke';
import { policyRequest } from '../test/stand-in/request';
import { StandIn } from '../test/stand-in/server';
import { median, untilIdle, type Row } from './measure';

const MOST_CALLS = 20;
const CALL_INTERVAL_MS = 11_000;

type Policy = ReturnType<typeof deployPolicy>;
/** Makes the fleet, in which every instance is busy but one. */
type Populate = (fleet: Instance[], idle: Instance) => void;

/** Calls as Auto Scaling does, from a cold start, until the one idle instance is named; then once more. */
async function findIdle(
  aws: StandIn,
  work: string,
  policy: Policy,
  size: number,
  latency: number,
  populate: Populate,
): Promise<Row> {
  aws.reset();
  aws.latency = latency;
  let clockOffset = 0;
  aws.now = () => Date.now() + clockOffset;
  const fleet = Array.from({ length: size }, (_, n) => aws.account.launch({ zone: `us-east-1${'abc'[n % 3]}` }));
  const idle = fleet[Math.floor(size * 0.87)];
  populate(fleet, idle);
  const request = policyRequest(fleet, [{ zone: idle.zone, capacity: 1 }]);
  await untilIdle();

  const search = async () => {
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
      while (!(await call()) && calls <= MOST_CALLS) calls++;
      await call();
      return { calls, times };
    } finally {
      await environment.stop();
    }
  };
  const searches = [];
  while (searches.length < (size <= 10 ? 11 : 3)) searches.push(await search());

  const cold = median(searches.map(({ times }) => times[0]));
  const warm = median(searches.map(({ times }) => times.at(-1)!));
  const slowest = Math.max(...searches.flatMap(({ times }) => times));
  const mostCalls = Math.max(...searches.map(({ calls }) => calls));
  const throttled = aws.calls.filter(({ error }) => error).length;
  return {
    work: `${work}, ${size.toLocaleString('en-US')} candidates, ${latency} ms a request`,
    result: `cold ${cold.toFixed(0)} ms, warm ${warm.toFixed(0)} ms; ${mostCalls > MOST_CALLS ? 'not found' : `found in call ${mostCalls}`}; ${throttled} throttled`,
    goal: 'found, every call under 1.5 s, none throttled',
    met: mostCalls <= MOST_CALLS && slowest < 1500 && throttled === 0,
  };
}

const forLargeGroup = (rules: Parameters<typeof deployPolicy>[0]) => deployPolicy(rules, {}, { maxCapacity: 30_000 });

const rulesFor = (signal: Signal, ranked = false) => ({
  protect: [Protection.above(signal, 0)],
  prefer: ranked ? [Preference.lowest(signal)] : [],
});

interface EcsCase {
  size: number;
  daemons: number;
  latency: number;
  ranked?: boolean;
  /** Each host also runs a standalone task of a family that the signal ignores. */
  sidecar?: boolean;
}

const ECS_CASES: EcsCase[] = [
  { size: 10, daemons: 1, latency: 0 },
  { size: 2000, daemons: 1, latency: 0 },
  { size: 2000, daemons: 1, latency: 100 },
  { size: 2000, daemons: 3, latency: 30 },
  { size: 5000, daemons: 1, latency: 30, ranked: true },
  { size: 10, daemons: 1, latency: 0, sidecar: true },
  { size: 2000, daemons: 1, latency: 30, sidecar: true },
];

function ecsRow(aws: StandIn, { size, daemons, latency, ranked, sidecar }: EcsCase): Promise<Row> {
  const options = { ignoreTaskFamilies: sidecar ? ['sidecar'] : [] };
  const policy = forLargeGroup(({ stack }) =>
    rulesFor(Signal.ecsTasks(new ecsConstructs.Cluster(stack, 'Cluster'), options), ranked));
  const work = `ecsTasks, daemons: ${daemons}${ranked ? ', also ranked' : ''}${sidecar ? ', an ignored family' : ''}`;
  return findIdle(aws, work, policy, size, latency, (fleet, idle) => {
    const cluster = aws.account.state(ecsState);
    const names = Array.from({ length: daemons }, (_, n) => `daemon-${n}`);
    for (const name of names) cluster.services.set(name, 'DAEMON');
    for (const instance of fleet) {
      const host = cluster.register(instance.id, ...names, ...Array(instance === idle ? 0 : 10 - daemons).fill('web'));
      if (sidecar) cluster.run(host, { family: 'sidecar' });
    }
  });
}

/** Each case is a size, a latency, and whether a tenth of the instances are silent. */
async function httpRows(aws: StandIn, usesTls: boolean, cases: Array<[number, number, boolean]>): Promise<Row[]> {
  const servers = new Servers();
  const certificate = usesTls ? { cert: pem.byName, key: pem.key } : undefined;
  const idleAt = await servers.add('0', certificate);
  const busyAt = await servers.add('2', certificate);
  const silentAt = await servers.add(() => {}, certificate);
  const tls = usesTls ? { caCertificate: pem.authority, serverName: 'node.internal' } : undefined;
  const policy = forLargeGroup(({ vpc }) =>
    ({ vpc, ...rulesFor(Signal.http({ port: servers.port, path: '/', tls })) }));
  const rows: Row[] = [];
  for (const [size, latency, silent] of cases) {
    const work = `http${usesTls ? ' with tls' : ''}${silent ? ', a tenth silent' : ''}`;
    rows.push(await findIdle(aws, work, policy, size, latency, (fleet, idle) => {
      fleet.forEach((instance, n) => (instance.privateAddress = silent && n % 10 === 1 ? silentAt : busyAt));
      idle.privateAddress = idleAt;
    }));
  }
  await servers.stop();
  return rows;
}

async function functionRows(aws: StandIn): Promise<Row[]> {
  const policy = forLargeGroup(({ stack }) =>
    rulesFor(Signal.fromFunction(lambda.Function.fromFunctionName(stack, 'Busy', 'busy'))));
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
    const rows: Row[] = [];
    for (const ecsCase of ECS_CASES) rows.push(await ecsRow(aws, ecsCase));
    return rows.concat(
      await httpRows(aws, false, [[10, 0, false], [1000, 0, false], [1000, 100, true], [10_000, 100, true]]),
      await httpRows(aws, true, [[10, 0, false], [200, 0, false], [1000, 0, false], [3000, 100, true]]),
      await functionRows(aws),
    );
  } finally {
    await aws.stop();
  }
}
