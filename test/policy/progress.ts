/**
 * Seeded fleets, mixes of signals and latencies, on a virtual clock: how many calls pass until an instance is named?
 * The tests run a slice, and the benchmark all of it.
 */
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { FactReader } from '../../lambda/policy/fact-reader';
import { TimeBox } from '../../lambda/policy/time-box';
import { Store } from '../../lambda/signals/reader';
import type { Instance } from '../stand-in/account';
import { autoScaling } from '../stand-in/auto-scaling';
import { cloudWatch } from '../stand-in/cloudwatch';
import { createLeaseTable, dynamoDb, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { ec2, ec2State } from '../stand-in/ec2';
import { ecs, ecsState } from '../stand-in/ecs';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { policyRequest } from '../stand-in/request';
import { StandIn } from '../stand-in/server';
import { VirtualPolicy } from './virtual-policy';

const SIGNALS = {
  tag: { kind: 'tag', key: 'jobs' },
  metric: {
    kind: 'metric',
    namespace: 'App',
    name: 'Jobs',
    statistic: 'Sum',
    period: 60,
    instanceDimension: 'InstanceId',
  },
  http: { kind: 'http', port: 80, path: '/' },
  ecsTasks: { kind: 'ecsTasks', cluster: 'workers' },
  function: { kind: 'function', arn: 'arn:aws:lambda:us-east-1:111122223333:function:jobs' },
  leases: { kind: 'leases', table: 'leases', keyPrefix: KEY_PREFIX },
};
type Name = keyof typeof SIGNALS;

export interface Scenario {
  size: number;
  zones: number;
  /** A busy instance has a job in one of these. */
  protect: Name[];
  prefer: Name[];
  /** Half of all; one, in the zone that is asked or in another; or all those of the other zones. */
  idle: 'many' | 'one' | 'one elsewhere' | 'other zones';
  /** Whether the other zones' instances are among the candidates. */
  offersAll: boolean;
  /** Milliseconds for each request, and for each id that EC2, CloudWatch or the user's function is asked about. */
  latency: number;
  msPerId: number;
  daemons: number;
  maxTerminating?: number;
}

const USUAL = { zones: 3, prefer: [], offersAll: true, latency: 0, msPerId: 0, daemons: 0 };
/** A call has at least 1,200 ms to read, and the smallest batch has five ids. */
const SLOWEST_MS = 1150;
const MOST_CALLS = 400;

export function scenarioOf(seed: number, largest: number): Scenario {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  const pick = <Item>(...items: Item[]) => items[uniformInt(generator, 0, items.length - 1)];
  const size = Math.round(10 * (largest / 10) ** (uniformInt(generator, 0, 20) / 20));
  // Filling dynalite takes too long for more.
  const names = (Object.keys(SIGNALS) as Name[]).filter((name) => name !== 'leases' || size <= 3000);
  const some = (count: number) => [...new Set(Array.from({ length: count }, () => pick(...names)))];
  const idle = pick<Scenario['idle']>('many', 'many', 'one', 'one elsewhere', 'other zones');
  const latency = pick(0, 30, 100, 300, 700, 1100);
  return {
    size,
    zones: pick(idle === 'many' || idle === 'one' ? 1 : 2, 3),
    protect: some(pick(1, 1, 2, 3, 6)),
    prefer: some(pick(0, 1, 1, 2)),
    idle,
    offersAll: pick(true, true, false),
    latency,
    msPerId: Math.min(pick(0, 0.1, 1, 6, 30), (SLOWEST_MS - latency) / 5),
    daemons: pick(0, 1, 5),
    maxTerminating: pick(undefined, undefined, 3),
  };
}

async function worldOf({ size, zones, protect, prefer, idle, latency, msPerId, daemons, maxTerminating }: Scenario) {
  const aws = new StandIn([autoScaling, cloudWatch, dynamoDb, ec2, ecs, lambdaInvoke]);
  const { account } = aws;
  const names = [...new Set([...protect, ...prefer])];
  const policy = new VirtualPolicy({
    signals: names.map((name) => SIGNALS[name] as any),
    protect: protect.map((name) => ({ test: 'above', signal: names.indexOf(name), limit: 0 })),
    prefer: prefer.map((name) => ({ order: 'lowest', signal: names.indexOf(name) })),
    maxTerminating,
  }, aws);

  const cluster = account.state(ecsState);
  const daemonNames = Array.from({ length: daemons }, (_, n) => `daemon-${n}`);
  for (const name of daemonNames) cluster.services.set(name, 'DAEMON');
  if (names.includes('leases')) await createLeaseTable(account, 'leases');
  const needle = Math.floor(size * 0.8 / zones) * zones + Number(idle === 'one elsewhere');
  const busyIn = new Map<string, Name>();
  const fleet: Instance[] = [];
  for (let n = 0; n < size; n++) {
    const round = Math.floor(n / zones);
    const isIdle = idle === 'many' ? round % 2 === 1 : idle === 'other zones' ? n % zones > 0 : n === needle;
    const its = isIdle ? undefined : protect[(round >> 1) % protect.length];
    const jobs = (name: Name) => Number(its === name);
    const privateAddress = `127.1.${n >> 8}.${n & 255}`;
    const given = { privateAddress, tags: { jobs: String(jobs('tag')) }, metrics: { Jobs: jobs('metric') } };
    const { id } = fleet[n] = account.launch({ zone: 'abc'[n % zones], ...given });
    if (its) busyIn.set(id, its).set(privateAddress, its);
    if (names.includes('ecsTasks')) cluster.register(id, ...daemonNames, ...Array(jobs('ecsTasks')).fill('web'));
    if (jobs('leases')) await setLease(account, 'leases', id, 'job', Date.now() + 1e9);
  }

  // An instance's own server has 800 ms.
  policy.servers = { bodyAt: (at) => String(Number(busyIn.get(at) === 'http')), latency: Math.min(latency, 700) };
  account.state(functionsState).set('jobs', ({ instanceIds }: { instanceIds: string[] }) =>
    ({ values: Object.fromEntries(instanceIds.map((id) => [id, Number(busyIn.get(id) === 'function')])) }));
  aws.latency = latency;
  account.state(ec2State).msPerId = msPerId;
  aws.fault = ({ service, input }) => {
    const ids = service === 'lambda' ? JSON.parse(input.Payload).instanceIds : input.MetricDataQueries;
    return ids && msPerId ? ids.length * msPerId : undefined;
  };
  return { aws, policy, fleet, isBusy: (id: string) => busyIn.has(id) };
}

/** How many calls it takes only to read every protecting fact once, with nothing to decide and nothing read twice. */
async function callsToReadEveryone(scenario: Scenario): Promise<number> {
  const { aws, policy, fleet } = await worldOf(scenario);
  const zones = new Map(fleet.map(({ id, zone }) => [id, zone]));
  let unread = scenario.protect.map(() => [...zones.keys()]);
  let calls = 0;
  for (; unread.some((ids) => ids.length > 0) && calls < MOST_CALLS; calls++) {
    const time = new TimeBox(1350 - scenario.size / 200, policy.clock);
    const context = {
      ...{ groupName: 'workers', cause: 'SCALE_IN', now: aws.now(), call: new Store(), warm: policy.warm },
      ...{ send: time.guard(policy.send), abortSignal: time.signal, shareUsed: () => time.shareUsed },
      zoneOf: (id: string) => zones.get(id),
      failed: () => {},
    };
    const readers = scenario.protect.map((name) =>
      new FactReader(SIGNALS[name] as any, true, policy.read, context, { exactUpTo: 0, onlyProtects: true }));
    await policy.turn(
      time.wait(Promise.all(readers.map((reader, n) => reader.read(unread[n])))).then(() => time.end()),
    );
    unread = unread.map((ids, n) => ids.filter((id) => typeof readers[n].facts.get(id) !== 'number'));
  }
  return calls;
}

/** `allowed` is five calls or, where few instances of the zone that is asked may go, twice a reading of everyone. */
export async function progress(given: Partial<Scenario> & Pick<Scenario, 'size' | 'protect' | 'idle'>) {
  const scenario = { ...USUAL, ...given };
  const { aws, policy, fleet, isBusy } = await worldOf(scenario);
  const offered = fleet.filter(({ zone }) => scenario.offersAll || zone === 'a');
  const request = policyRequest(offered, [{ zone: 'a', capacity: 1 }]);
  let { ids, calls } = await policy.callUntilNamed(request, 5);
  let allowed = 5;
  if (ids.length === 0 && scenario.idle !== 'many') {
    allowed = Math.max(5, 2 * await callsToReadEveryone(scenario));
    const later = await policy.callUntilNamed(request, 2 * allowed);
    [ids, calls] = [later.ids, calls + later.calls];
  }
  return {
    calls,
    allowed,
    isInTime: ids.length > 0 && calls <= allowed,
    busyNamed: ids.filter(isBusy).length,
    throttled: aws.calls.filter(({ error }) => error).length,
    isNamed: ids.length > 0,
  };
}
