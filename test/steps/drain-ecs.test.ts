import { lengthOf, MemoryFleet } from '../hooks/memory';
import { stallsIn } from '../hooks/script';
import { ecs, ecsState } from '../stand-in/ecs';

const reportsOf = (fleet) => fleet.records[0].steps;

function draining() {
  const fleet = new MemoryFleet([ecs]);
  const steps = [{ kind: 'drainEcs', cluster: 'workers', ignoreTaskFamilies: ['monitor'] }] as const;
  fleet.addHook('terminate', { steps, timeout: 3600, onFailure: 'ABANDON' });
  const cluster = fleet.aws.account.state(ecsState);
  cluster.services.set('logs', 'DAEMON');
  const neighbour = cluster.register(fleet.aws.account.launch().id, 'logs', 'web');
  const instance = fleet.aws.account.launch();
  return { fleet, cluster, neighbour, instance, action: fleet.drain(instance) };
}

/** The step looks every 15 s at first. */
function expectDoneSoonAfter(action, seconds: number) {
  expect(action.result).toBe('CONTINUE');
  expect(lengthOf(action)).toBeGreaterThanOrEqual(seconds);
  expect(lengthOf(action)).toBeLessThanOrEqual(seconds + 30);
}

test('a host that runs only daemons is set to DRAINING and released, and no other host is touched', async () => {
  const { fleet, cluster, neighbour, instance, action } = draining();
  const host = cluster.register(instance.id, 'logs');
  await fleet.settle();
  expect([host.status, neighbour.status]).toEqual(['DRAINING', 'ACTIVE']);
  expectDoneSoonAfter(action, 0);
});

test('a task that is still deactivating holds the host, although ECS counts no running task', async () => {
  const { fleet, cluster, instance, action } = draining();
  const [task] = cluster.register(instance.id, 'web').tasks;
  cluster.onDrain = () => cluster.stop(task, 'DEACTIVATING');
  fleet.after(120, () => cluster.stop(task, 'STOPPING'));
  fleet.after(200, () => cluster.stop(task));
  await fleet.settle();
  expectDoneSoonAfter(action, 200);
});

test('a standalone task is waited for, behind pages of stopped ones', async () => {
  const { fleet, cluster, instance, action } = draining();
  const host = cluster.register(instance.id, 'logs');
  for (let n = 0; n < 250; n++) cluster.stop(cluster.run(host));
  const job = cluster.run(host);
  fleet.after(60, () => cluster.stop(job, 'STOPPING'));
  fleet.after(150, () => cluster.stop(job));
  await fleet.settle();
  expectDoneSoonAfter(action, 150);
});

test('a task that is placed as the host starts to drain is waited for', async () => {
  const { fleet, cluster, instance, action } = draining();
  const host = cluster.register(instance.id);
  cluster.onDrain = () => fleet.after(1, () => cluster.run(host, { lastStatus: 'PROVISIONING' }));
  fleet.after(90, () => cluster.stop(host.tasks[0]));
  await fleet.settle();
  expectDoneSoonAfter(action, 90);
});

test('a task that ECS lists but does not describe yet is waited for', async () => {
  const { fleet, cluster, instance, action } = draining();
  const [task] = cluster.register(instance.id, 'web').tasks;
  cluster.tasks.delete(task.arn);
  fleet.after(90, () => cluster.stop(task));
  await fleet.settle();
  expectDoneSoonAfter(action, 90);
});

test('a minute of throttling in the middle of a drain releases nothing', async () => {
  const { fleet, cluster, instance, action } = draining();
  const [task] = cluster.register(instance.id, 'web').tasks;
  fleet.after(30, () => (fleet.aws.fault = ({ service }) => (service === 'ecs' ? 'throttle' : undefined)));
  fleet.after(90, () => (fleet.aws.fault = () => undefined));
  fleet.after(240, () => cluster.stop(task));
  await fleet.settle();
  expect(fleet.aws.calls.some(({ error }) => error === 'ThrottlingException')).toBe(true);
  expectDoneSoonAfter(action, 240);
});

test('a quarter of an hour of errors releases nothing either', async () => {
  const { fleet, cluster, instance, action } = draining();
  cluster.register(instance.id, 'web');
  fleet.aws.fault = ({ operation }) => (operation === 'ListTasks' ? 'denied' : undefined);
  await fleet.run(900);
  expect(action.result).toBeUndefined();
});

test('an instance that never joined the cluster is released after a minute', async () => {
  const { fleet, action } = draining();
  await fleet.settle();
  expectDoneSoonAfter(action, 60);
  expect(reportsOf(fleet)).toMatchObject([{ status: 'done', detail: 'the instance is not registered in the cluster' }]);
});

test('an instance that joins 20 s after the event and takes a task is drained', async () => {
  const { fleet, cluster, instance, action } = draining();
  let host;
  fleet.after(20, () => (host = Object.assign(cluster.register(instance.id), { status: 'REGISTERING' })));
  fleet.after(32, () => cluster.run(Object.assign(host, { status: 'ACTIVE' }), { service: 'web' }));
  fleet.after(180, () => cluster.stop(host.tasks[0]));
  await fleet.settle();
  expect(host.status).toBe('DRAINING');
  expectDoneSoonAfter(action, 180);
});

test('both hosts of an instance that registered twice are drained', async () => {
  const { fleet, cluster, instance, action } = draining();
  const hosts = [cluster.register(instance.id), cluster.register(instance.id, 'web')];
  fleet.after(60, () => cluster.stop(hosts[1].tasks[0]));
  await fleet.settle();
  expect(hosts.map(({ status }) => status)).toEqual(['DRAINING', 'DRAINING']);
  expectDoneSoonAfter(action, 60);
});

test('a cluster that does not exist fails the step at once', async () => {
  const { fleet, cluster, action } = draining();
  cluster.exists = false;
  await fleet.settle();
  expect([action.result, lengthOf(action), reportsOf(fleet)[0].detail]).toEqual([
    'ABANDON',
    0,
    expect.stringContaining('there is no cluster workers'),
  ]);
});

test('a log daemon that ECS stops after the last replica is waited for while it flushes', async () => {
  const { fleet, cluster, instance, action } = draining();
  const [logs, web] = cluster.register(instance.id, 'logs', 'web').tasks;
  fleet.after(60, () => cluster.stop(web));
  fleet.after(72, () => cluster.stop(logs, 'STOPPING'));
  fleet.after(170, () => cluster.stop(logs));
  await fleet.settle();
  expectDoneSoonAfter(action, 170);
});

test('a stopping daemon is not waited for once the agent, which would report it, has gone', async () => {
  const { fleet, cluster, instance, action } = draining();
  const host = Object.assign(cluster.register(instance.id, 'logs'), { agentConnected: false });
  cluster.stop(host.tasks[0], 'RUNNING');
  await fleet.settle();
  expectDoneSoonAfter(action, 120);
});

test('a task of an ignored family does not hold the host, and one whose family only begins alike does', async () => {
  const { fleet, cluster, instance, action } = draining();
  const host = cluster.register(instance.id);
  cluster.run(host, { family: 'monitor' });
  const job = cluster.run(host, { family: 'monitor-report' });
  fleet.after(100, () => cluster.stop(job));
  await fleet.settle();
  expectDoneSoonAfter(action, 100);
});

test.each<[string, boolean, (host: any) => unknown]>([
  ['a replica that no other host has room for', true, () => {}],
  ['a disconnected agent', true, (host) => Object.assign(host, { agentConnected: false }).tasks[0].service = undefined],
  ['a replica with scale-in protection', false, (host) => (host.tasks[0].protected = true)],
  ['a standalone task', false, (host) => (host.tasks[0].service = undefined)],
])('%s holds the host; stalled within a quarter of an hour: %s', async (_, stalled, change) => {
  const { fleet, cluster, instance, action } = draining();
  change(cluster.register(instance.id, 'web'));
  expect([await stallsIn(fleet, 3), action.result]).toEqual([[false, false, stalled], undefined]);
});

test('while nothing changes a look costs one call, and still sees a host that someone set ACTIVE', async () => {
  const { fleet, cluster, instance, action } = draining();
  const host = cluster.register(instance.id, 'logs');
  const job = cluster.run(host);
  await fleet.run(30);
  fleet.aws.calls = [];
  await fleet.run(60);
  expect(fleet.aws.calls.filter(({ service }) => service === 'ecs').map(({ operation }) => operation))
    .toEqual(Array(4).fill('DescribeContainerInstances'));

  host.status = 'ACTIVE';
  fleet.after(60, () => cluster.stop(job));
  await fleet.settle();
  expect(host.status).toBe('DRAINING');
  expectDoneSoonAfter(action, 150);
});
