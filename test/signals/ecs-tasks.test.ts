import * as fc from 'fast-check';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { Store } from '../../lambda/signals/reader';
import { Preference, Protection, Signal } from '../../src';
import { deployPolicy, useStandIn } from '../policy/harness';
import { ecs, ecsState } from '../stand-in/ecs';
import { policyRequest } from '../stand-in/request';
import { readFacts } from './read';

const aws = useStandIn(ecs);
const SIGNAL = { kind: 'ecsTasks', cluster: 'workers' } as const;
const cluster = () => aws().account.state(ecsState);
const reads = () =>
  aws().calls.filter(({ service, operation }) => service === 'ecs' && !operation.endsWith('Services'));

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
  cluster().lean = true;
  for (const name of daemons) cluster().services.set(name, 'DAEMON');
  const fleet = Array.from({ length: size }, () => aws().account.launch());
  const hosts = fleet.map(({ id }, n) => cluster().register(id, ...daemons, ...Array(tasksOf(n)).fill('web')));
  return {
    fleet,
    hosts,
    ids: fleet.map(({ id }) => id),
    counts: Object.fromEntries(fleet.map(({ id }, n) => [id, tasksOf(n)])),
  };
}

test('every count is right on any small cluster, in any waves', () => fc.assert(fc.property(
  fc.array(fc.option(fc.array(fc.record({
    service: fc.constantFrom('logs', 'metrics', 'web', undefined),
    family: fc.constantFrom('job', 'sidecar', 'sidecar-2'),
    lastStatus: fc.constantFrom('RUNNING', 'PENDING'),
    desiredStatus: fc.constantFrom('RUNNING' as const, 'RUNNING' as const, 'STOPPED' as const),
  }), { maxLength: 4 })), { minLength: 1, maxLength: 12 }),
  fc.subarray(['logs', 'metrics']),
  fc.subarray(['sidecar']),
  fc.nat(12),
  async (hosts, daemons, ignoreTaskFamilies, split) => {
    aws().reset();
    cluster().pageSize = 5;
    for (const name of daemons) cluster().services.set(name, 'DAEMON');
    const expected = Object.fromEntries(hosts.map((tasks) => {
      const { id } = aws().account.launch();
      const host = tasks && cluster().register(id);
      tasks?.forEach((task) => cluster().run(host, task));
      const isWork = ({ service, family }) => !daemons.includes(service) && !ignoreTaskFamilies.includes(family);
      return [id, tasks?.filter((task) => task.desiredStatus === 'RUNNING' && isWork(task)).length ?? 0];
    }));
    const ids = Object.keys(expected);
    const warm = new Store();
    for (let call = 0; call < 2; call++) {
      nextCall();
      const waves = [ids.slice(0, split), ids.slice(split)];
      expect(await readFacts(aws(), { ...SIGNAL, ignoreTaskFamilies }, waves, { warm }))
        .toEqual({ facts: expected, errors: [] });
    }
  },
), { seed: 1, numRuns: 40 }));

test.each([
  ['protects', 0, ['logs']],
  ['protects', 0, ['a', 'b', 'c', 'd', 'e']],
  ['ranks', -Infinity, ['logs']],
])('one call tells 2,000 hosts apart for a rule that %s above %d, with the daemons %j', async (_, exactUpTo, daemons) => {
  const { ids, counts } = fleetOf(2000, daemons, (n) => (n % 400 === 399 ? 0 : 1 + n % 3));
  expect(await readFacts(aws(), SIGNAL, [ids], { exactUpTo })).toEqual({ facts: counts, errors: [] });
  expect(reads().length).toBeLessThanOrEqual(90);
});

test('in a ranking, a host that lacks the daemon is not taken for one that runs nothing else', async () => {
  const { ids, hosts } = fleetOf(300, ['logs'], (n) => (n === 3 ? 0 : 4));
  for (const host of hosts.slice(10, 60)) host.tasks.slice(0, 4).forEach((task) => cluster().stop(task));
  const { facts } = await readFacts(aws(), SIGNAL, [ids], { exactUpTo: -Infinity });
  expect(ids.filter((id) => facts[id] === 0)).toEqual([ids[3]]);
});

test('a count is read anew in each call, even if the total stays the same', async () => {
  const { ids, hosts } = fleetOf(6, ['logs'], () => 0);
  const warm = new Store();
  await readFacts(aws(), SIGNAL, [ids], { warm, exactUpTo: 0 });
  cluster().stop(hosts[3].tasks[0]);
  cluster().run(hosts[3]);
  const { facts } = await readFacts(aws(), SIGNAL, [ids], { warm, exactUpTo: 0 });
  expect(Object.values(facts)).toEqual([0, 0, 0, 1, 0, 0]);
});

test('no estimate lets a host pass a limit, whatever daemons it lacks and however many ignored tasks it has', () => {
  const host = fc.record({ daemons: fc.subarray(['a', 'b', 'c']), sidecars: fc.nat(3), work: fc.nat(4) });
  const hosts = fc.array(host, { minLength: 150, maxLength: 150 });
  return fc.assert(fc.property(hosts, fc.nat(2), fc.boolean(), async (fleet, limit, ignores) => {
    aws().reset();
    const { ids } = fleetOf(0, ['a', 'b', 'c'], () => 0);
    for (const { daemons, sidecars, work } of fleet) {
      ids.push(aws().account.launch().id);
      cluster().register(
        ids.at(-1)!,
        ...daemons,
        ...Array(ignores ? sidecars : 0).fill('side'),
        ...Array(work).fill('web'),
      );
    }
    const signal = { ...SIGNAL, ignoreTaskFamilies: ignores ? ['side'] : [] };
    const { facts } = await readFacts(aws(), signal, [ids], { exactUpTo: limit });
    const read = fleet.map(({ work }, n) => [facts[ids[n]], work]).filter(([fact]) => fact !== 'skipped');
    expect(read.length).toBeGreaterThan(50);
    expect(read.filter(([fact, work]: any) => fact !== work && !(fact > limit && work > limit))).toEqual([]);
  }), { seed: 1, numRuns: 10 });
});

test('a cluster too large to list in one call is counted over several, with no host taken for unregistered meanwhile', async () => {
  const { ids, counts } = fleetOf(6000, [], () => 1);
  const asked = ids.slice(-10);
  const warm = new Store();
  expect(Object.values((await readFacts(aws(), SIGNAL, [asked], { warm })).facts)).toEqual(Array(10).fill('skipped'));
  nextCall();
  await readFacts(aws(), SIGNAL, [asked], { warm });
  nextCall();
  const { facts } = await readFacts(aws(), SIGNAL, [[...asked, 'i-0f']], { warm });
  expect(facts).toEqual({ ...Object.fromEntries(asked.map((id) => [id, counts[id]])), 'i-0f': 0 });
});

test('an instance that registered again is counted by its new host too', async () => {
  const { ids, hosts } = fleetOf(6, [], () => 0);
  const warm = new Store();
  await readFacts(aws(), SIGNAL, [ids], { warm });
  hosts[0].agentConnected = false;
  hosts[1].status = 'INACTIVE';
  ids.slice(0, 2).forEach((id) => cluster().register(id, 'web'));
  expect(Object.values((await readFacts(aws(), SIGNAL, [ids], { warm })).facts)).toEqual([1, 1, 0, 0, 0, 0]);
});

test('a daemon that starts during the call does not cancel out a real task', async () => {
  const { ids, hosts } = fleetOf(6, [], () => 1);
  cluster().services.set('logs', 'DAEMON');
  aws().fault = ({ operation }) => void (operation === 'ListTasks' && cluster().run(hosts[0], { service: 'logs' }));
  expect((await readFacts(aws(), SIGNAL, [ids])).facts[ids[0]]).toBe(1);
});

test.each([
  'ListContainerInstances',
  'DescribeContainerInstances',
  'ListServices',
  'DescribeServices',
  'ListTasks',
  'DescribeTasks',
])('when %s fails, busy hosts are unavailable', async (failing) => {
  const { ids } = fleetOf(6, ['logs'], () => 1);
  aws().fault = ({ operation }) => (operation === failing ? 'denied' : undefined);
  const { facts, errors } = await readFacts(aws(), SIGNAL, [ids]);
  expect(Object.values(facts)).toEqual(Array(6).fill('unavailable'));
  expect(errors[0]).toContain(failing);
});

describe('under a policy', () => {
  const policy = (prefer: boolean, ignoreTaskFamilies?: string[]) => deployPolicy(({ stack }) => {
    const workers = Cluster.fromClusterArn(stack, 'Cluster', 'arn:aws:ecs:us-east-1:111122223333:cluster/workers');
    const tasks = Signal.ecsTasks(workers, { ignoreTaskFamilies });
    return prefer ? { prefer: [Preference.lowest(tasks)] } : { protect: [Protection.above(tasks, 0)] };
  });

  test('a host that runs only daemon tasks may go', async () => {
    const { fleet, ids } = fleetOf(4, ['logs', 'metrics'], (n) => Number(n !== 2));
    expect((await policy(false).ask(aws(), policyRequest(fleet, 4))).ids).toEqual([ids[2]]);
  });

  test.each([
    ['only the hosts that could be empty, for a protection', false, 1],
    ['every host of a small group, for a ranking', true, 50],
  ])('a call lists the tasks of %s', async (_, prefer, listings) => {
    const { fleet, ids } = fleetOf(50, ['logs'], (n) => (n === 17 ? 0 : 3));
    expect((await policy(prefer).virtual(aws()).call(policyRequest(fleet, 1))).ids).toEqual([ids[17]]);
    expect(reads().filter(({ operation }) => operation === 'ListTasks')).toHaveLength(listings);
  });

  test('a host that runs only tasks of an ignored family may go', async () => {
    const { fleet, hosts, ids } = fleetOf(3, [], () => 0);
    hosts.forEach((host, n) => cluster().run(host, { family: n === 1 ? 'sidecar' : 'job' }));
    expect((await policy(false, ['sidecar']).virtual(aws()).call(policyRequest(fleet, 3))).ids).toEqual([ids[1]]);
  });

  test('a revision in place of a family fails at synthesis', () => {
    expect(() => policy(false, ['sidecar:3'])).toThrow(/holds "sidecar:3", but .* Give taskDefinition.family/);
  });

  test.each([true, false])('the one empty host of 2,000 is found in one call, with prefer %s', async (prefer) => {
    const { fleet, ids } = fleetOf(2000, ['logs'], (n) => (n === 1777 ? 0 : 3));
    const { ids: answer } = await policy(prefer).virtual(aws()).call(policyRequest(fleet, 1));
    expect(answer).toEqual([ids[1777]]);
  });
});
