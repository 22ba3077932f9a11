import fc from 'fast-check';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { Store } from '../../lambda/signals/reader';
import { Preference, Protection, Signal } from '../../src';
import { deployPolicy, outcomeOf, useStandIn } from '../policy/harness';
import { ecs, ecsState } from '../stand-in/ecs';
import { policyRequest } from '../stand-in/request';
import { readFacts } from './read';

const aws = useStandIn(ecs);
const SIGNAL = { kind: 'ecsTasks', cluster: 'workers' } as const;
const cluster = () => aws().account.state(ecsState);
const reads = () => aws().calls.filter(({ service, operation }) => service === 'ecs' && !operation.endsWith('Services'));

let clock: number;
beforeEach(() => {
  clock = Date.now();
  aws().now = () => clock;
});

/** As Auto Scaling does, comes back after 11 s. The clock stands still within a call, so the bucket gains nothing. */
function nextCall() {
  clock += 11_000;
  aws().calls = [];
}

function fleetOf(size: number, daemons: string[], tasksOf: (n: number) => number) {
  for (const name of daemons) cluster().services.set(name, 'DAEMON');
  const fleet = Array.from({ length: size }, () => aws().account.launch());
  const hosts = fleet.map(({ id }, n) => cluster().register(id, ...daemons, ...Array(tasksOf(n)).fill('web')));
  return { fleet, hosts, ids: fleet.map(({ id }) => id), counts: Object.fromEntries(fleet.map(({ id }, n) => [id, tasksOf(n)])) };
}

test('every count is right on any small cluster, in any waves', () => fc.assert(fc.asyncProperty(
  fc.array(fc.option(fc.array(fc.record({
    service: fc.constantFrom('logs', 'metrics', 'web', undefined),
    lastStatus: fc.constantFrom('RUNNING', 'PENDING'),
    desiredStatus: fc.constantFrom('RUNNING' as const, 'RUNNING' as const, 'STOPPED' as const),
  }), { maxLength: 4 })), { minLength: 1, maxLength: 12 }),
  fc.subarray(['logs', 'metrics']),
  fc.nat(12),
  async (hosts, daemons, split) => {
    aws().reset();
    cluster().pageSize = 5;
    for (const name of daemons) cluster().services.set(name, 'DAEMON');
    const expected = Object.fromEntries(hosts.map((tasks) => {
      const { id } = aws().account.launch();
      const host = tasks && cluster().register(id);
      tasks?.forEach((task) => cluster().run(host, task));
      return [id, tasks?.filter(({ service, desiredStatus }) => desiredStatus === 'RUNNING' && !daemons.includes(service)).length ?? 0];
    }));
    const ids = Object.keys(expected);
    const warm = new Store();
    for (let call = 0; call < 2; call++) {
      nextCall();
      expect(await readFacts(aws(), SIGNAL, [ids.slice(0, split), ids.slice(split)], warm)).toEqual({ facts: expected, errors: [] });
    }
  },
), { seed: 1, numRuns: 40 }));

test('2,000 hosts of ten tasks are counted in one call, and anew with half the requests in the next', async () => {
  const { ids, hosts, counts } = fleetOf(2000, ['logs'], () => 9);
  const warm = new Store();
  expect(await readFacts(aws(), SIGNAL, [ids], warm)).toEqual({ facts: counts, errors: [] });
  expect(reads().length).toBeLessThanOrEqual(90);

  nextCall();
  // The total stays the same, so only a fresh look at the daemons shows it.
  cluster().stop(hosts[1500].tasks[0]);
  cluster().run(hosts[1500]);
  expect(await readFacts(aws(), SIGNAL, [ids], warm)).toEqual({ facts: { ...counts, [ids[1500]]: 10 }, errors: [] });
  expect(reads().length).toBeLessThanOrEqual(50);
});

test.each([2, 5])('with %d daemons on 2,000 hosts, the emptiest are counted, no count is wrong and nothing is throttled', async (daemons) => {
  const { ids, counts } = fleetOf(2000, ['a', 'b', 'c', 'd', 'e'].slice(0, daemons), (n) => (n % 400 === 399 ? 0 : 5));
  const warm = new Store();
  for (let call = 0; call < 3; call++, nextCall()) {
    const { facts, errors } = await readFacts(aws(), SIGNAL, [ids], warm);
    expect(ids.filter((id) => facts[id] !== counts[id] && (facts[id] !== 'skipped' || counts[id] === 0))).toEqual([]);
    expect([...errors, ...aws().calls.flatMap(({ error }) => error ?? [])]).toEqual([]);
  }
});

test('a cluster too large to list in one call is counted over several, with no host taken for unregistered meanwhile', async () => {
  const { ids, counts } = fleetOf(6000, [], () => 1);
  const asked = ids.slice(-10);
  const warm = new Store();
  expect(Object.values((await readFacts(aws(), SIGNAL, [asked], warm)).facts)).toEqual(Array(10).fill('skipped'));
  nextCall();
  await readFacts(aws(), SIGNAL, [asked], warm);
  nextCall();
  const { facts } = await readFacts(aws(), SIGNAL, [[...asked, 'i-0f']], warm);
  expect(facts).toEqual({ ...Object.fromEntries(asked.map((id) => [id, counts[id]])), 'i-0f': 0 });
});

test('on 10,000 hosts with a daemon, calls take turns until the one empty host is counted', async () => {
  const { ids } = fleetOf(10_000, ['logs'], (n) => Number(n !== 9000));
  const warm = new Store();
  let fact;
  for (let call = 0; call < 8 && fact !== 0; call++, nextCall()) fact = (await readFacts(aws(), SIGNAL, [ids], warm)).facts[ids[9000]];
  expect(fact).toBe(0);
});

test('after a listing of daemons has run out of time, the next call counts the emptiest hosts without one', async () => {
  const { ids } = fleetOf(500, ['logs'], (n) => Number(n !== 450));
  aws().fault = ({ input }) => (input.serviceName ? 'hang' : undefined);
  const warm = new Store();
  await readFacts(aws(), SIGNAL, [ids.slice(0, 100)], warm, 1500);
  nextCall();
  expect((await readFacts(aws(), SIGNAL, [ids.slice(0, 100), ids.slice(100)], warm, 5000)).facts[ids[450]]).toBe(0);
});

test('an instance that registered again is counted by its new host too', async () => {
  const { ids, hosts } = fleetOf(6, [], () => 0);
  const warm = new Store();
  await readFacts(aws(), SIGNAL, [ids], warm);
  hosts[0].agentConnected = false;
  hosts[1].status = 'INACTIVE';
  ids.slice(0, 2).forEach((id) => cluster().register(id, 'web'));
  expect(Object.values((await readFacts(aws(), SIGNAL, [ids], warm)).facts)).toEqual([1, 1, 0, 0, 0, 0]);
});

test('a daemon that starts during the call does not cancel out a real task', async () => {
  const { ids, hosts } = fleetOf(6, [], () => 1);
  cluster().services.set('logs', 'DAEMON');
  aws().fault = ({ operation }) => void (operation === 'ListTasks' && cluster().run(hosts[0], { service: 'logs', createdAt: clock + 100 }));
  expect((await readFacts(aws(), SIGNAL, [ids])).facts[ids[0]]).toBe(1);
});

test.each(['ListContainerInstances', 'DescribeContainerInstances', 'ListServices', 'DescribeServices', 'ListTasks', 'DescribeTasks'])(
  'when %s fails, busy hosts are unavailable',
  async (failing) => {
    const { ids } = fleetOf(6, ['logs'], () => 1);
    aws().fault = ({ operation }) => (operation === failing ? 'denied' : undefined);
    const { facts, errors } = await readFacts(aws(), SIGNAL, [ids]);
    expect(Object.values(facts)).toEqual(Array(6).fill('unavailable'));
    expect(errors[0]).toContain(failing);
  },
);

describe('under a policy', () => {
  const policy = (prefer: boolean) => deployPolicy(({ stack }) => {
    const tasks = Signal.ecsTasks(Cluster.fromClusterArn(stack, 'Cluster', 'arn:aws:ecs:us-east-1:111122223333:cluster/workers'));
    return prefer ? { prefer: [Preference.lowest(tasks)] } : { protect: [Protection.above(tasks, 0)] };
  });

  test('a host that runs only daemon tasks may go', async () => {
    const { fleet, ids } = fleetOf(4, ['logs', 'metrics'], (n) => Number(n !== 2));
    expect((await policy(false).ask(aws(), policyRequest(fleet, 4))).ids).toEqual([ids[2]]);
  });

  test.each([true, false])('the one empty host of 2,000 is found, with prefer %s', async (prefer) => {
    const { fleet, ids } = fleetOf(2000, ['logs'], (n) => (n === 1777 ? 0 : 9));
    const environment = policy(prefer).start(aws());
    let answer: string[] = [];
    // A busy machine can cut a call short; the next goes on from there.
    for (let call = 0; call < 10 && !answer.includes(ids[1777]); call++, nextCall()) {
      answer = outcomeOf(await environment.invoke(policyRequest(fleet, 1))).ids;
      expect(aws().calls.filter(({ error }) => error)).toEqual([]);
    }
    await environment.stop();
    expect(answer).toEqual([ids[1777]]);
  });
});
