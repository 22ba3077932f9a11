/**
 * What the steps do on any cluster. Pods have a grace period of ten minutes, so the machine's speed decides nothing.
 */
import { nodeOf, ready, type TestCluster } from './cluster';
import { TIMEOUT, type Machine } from './machine';

export const WAITING = { status: 'waiting' };
export const DONE = { status: 'done' };
export const MIRROR = { owner: null, annotations: { 'kubernetes.io/config.mirror': 'hash' } };
export const JOB = { owner: 'Job', spec: { restartPolicy: 'Never' } };

export const replicas = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`web-${n}`, {}]));

export function testDrain(cluster: () => TestCluster, machine: () => Machine): void {
  const isCordoned = async (name: string) => (await cluster().node(name)).spec.unschedulable === true;

  test('a node is cordoned and its pods are evicted, but daemon, mirror and finished pods stay', async () => {
    const neighbour = await machine().join({ web: {} });
    const node = await machine().join({
      web: {},
      cache: { owner: 'StatefulSet', spec: { volumes: [{ name: 'scratch', emptyDir: {} }] } },
      logs: { owner: 'DaemonSet' },
      mirror: MIRROR,
      report: { ...JOB, phase: 'Succeeded' },
    });
    expect(await node.drain(0)).toMatchObject(WAITING);
    expect(await node.stopping()).toEqual(['cache', 'web']);
    expect(await node.drain(590)).toMatchObject({ ...WAITING, detail: `pods of ${node.name}: 2 stopping` });
    await node.reap();
    expect(await node.drain(595)).toMatchObject(DONE);
    expect(await node.stopping(false)).toEqual(['logs', 'mirror', 'report']);
    expect([await isCordoned(node.name), await isCordoned(neighbour.name)]).toEqual([true, false]);
    expect(await neighbour.stopping()).toEqual([]);
  });

  test('a pod that is placed as the node is cordoned is evicted', async () => {
    const node = await machine().join();
    expect(await node.drain(0)).toMatchObject(WAITING);
    await node.run({ late: {} });
    expect(await node.drain(5)).toMatchObject(WAITING);
    expect(await node.stopping()).toEqual(['late']);
  });

  test('a disruption budget holds the drain, which is reported as stalled, and then lets it go', async () => {
    const node = await machine().join({ db: {}, web: {} });
    await cluster().setBudget(node.own('db'), node.own('db'), 1);
    const detail = expect.stringContaining(`default/${node.own('db')}: The disruption budget ${node.own('db')} needs`);
    expect(await node.drain(0)).toMatchObject({ ...WAITING, detail, stalled: false });
    expect(await node.stopping()).toEqual(['web']);
    await node.reap();
    expect(await node.drain(599)).toMatchObject({ ...WAITING, stalled: false });
    expect(await node.drain(600)).toMatchObject({ ...WAITING, detail, stalled: true });

    await node.run({ 'db-2': { app: 'db' } }, 'elsewhere');
    await cluster().setBudget(node.own('db'), node.own('db'), 1);
    expect(await node.drain(610)).toMatchObject({ ...WAITING, stalled: false });
    expect(await node.stopping()).toEqual(['db']);
    await node.reap();
    expect(await node.drain(620)).toMatchObject(DONE);
  });

  test('a pod under two budgets, which Kubernetes never evicts, holds the drain and is named', async () => {
    const node = await machine().join({ db: {}, web: {} });
    for (const name of ['one', 'two']) await cluster().setBudget(node.own(name), node.own('db'), 0);
    expect(await node.drain(0)).toMatchObject({ ...WAITING, detail: expect.stringMatching(/-db: .*more than one/) });
    expect(await node.stopping()).toEqual(['web']);
  });

  test.each([
    ['DELETE_IN_PROGRESS', DONE],
    ['UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', WAITING],
  ])('while the stack is %s, a drain with only a refused pod left is %j', async (status, outcome) => {
    const node = await machine().join({ dns: {}, web: {} });
    await cluster().setBudget(node.own('dns'), node.own('dns'), 1);
    node.stack.status = status;
    await node.drain(0);
    expect(await node.drain(5)).toMatchObject(WAITING);
    await node.reap();
    expect(await node.drain(10)).toMatchObject(outcome);
    expect(await node.stopping(false)).toEqual(['dns']);
  });

  test('a Job\'s pod is left to finish', async () => {
    const node = await machine().join({ job: JOB });
    await node.drain(0);
    const detail = expect.stringContaining(`1 left to finish, such as default/${node.own('job')}`);
    expect(await node.drain(3600)).toMatchObject({ ...WAITING, detail, stalled: false });
    await cluster().setStatus('pods', node.own('job'), { phase: 'Succeeded' });
    expect(await node.drain(3660)).toMatchObject(DONE);
    expect(await node.stopping(false)).toEqual(['job']);
  });

  test('work that does not finish is evicted when only its own grace period is left', async () => {
    const node = await machine().join({
      job: JOB,
      bare: { owner: null, spec: { terminationGracePeriodSeconds: 1800 } },
      workflow: { owner: 'Workflow', spec: { restartPolicy: 'OnFailure' } },
    });
    expect(await node.drain(0)).toMatchObject({ callBy: TIMEOUT - 1820 });
    await node.drain(TIMEOUT - 1821);
    expect(await node.stopping()).toEqual([]);
    expect(await node.drain(TIMEOUT - 1820)).toMatchObject({ callBy: TIMEOUT - 620 });
    expect(await node.stopping()).toEqual(['bare']);
    await node.drain(TIMEOUT - 620);
    expect(await node.stopping()).toEqual(['bare', 'job', 'workflow']);
  });

  test('a Job\'s pod that has run nothing after ten minutes is evicted, unless its init container runs', async () => {
    const pending = { ...JOB, phase: 'Pending', spec: { initContainers: [{ name: 'fetch', image: 'fetch' }] } };
    const node = await machine().join({ stuck: pending, fetching: pending });
    const initContainerStatuses = [{ name: 'fetch', state: { running: {} } }];
    await cluster().setStatus('pods', node.own('fetching'), { initContainerStatuses });
    await node.drain(599);
    expect(await node.stopping()).toEqual([]);
    await node.drain(600);
    expect(await node.stopping()).toEqual(['stuck']);
  });

  test('a Spot warning evicts such work at once', async () => {
    const node = await machine().join({ job: JOB, bare: { owner: null } });
    await node.drain(0);
    node.spotWarning = true;
    await node.drain(5);
    expect(await node.stopping()).toEqual(['bare', 'job']);
  });

  test('a node whose kubelet is dead is released once the grace periods are over', async () => {
    const node = await machine().join({ web: {}, job: JOB });
    await cluster().setStatus('nodes', node.name, ready('Unknown'));
    await node.drain(0);
    expect(await node.stopping()).toEqual(['web']);
    await node.drain(300);
    expect(await node.stopping()).toEqual(['job', 'web']);
    expect(await node.drain(600)).toMatchObject(WAITING);
    expect(await node.drain(900)).toMatchObject(DONE);
  });

  test('a replica that tolerates the cordon is evicted once, and left alone when it comes back', async () => {
    const tolerant = { spec: { tolerations: [{ operator: 'Exists' }] } };
    const node = await machine().join({ first: tolerant });
    await node.drain(0);
    expect(await node.stopping()).toEqual(['first']);
    await node.reap();
    // The API server stamps a pod with whole seconds, so the drain has to be older than that.
    node.startedAt! -= 2000;
    await node.run({ second: tolerant });
    expect(await node.drain(5)).toMatchObject(DONE);
  });

  test('an instance that is no node is watched for a minute, and another\'s node of the same name is untouched', async () => {
    const node = machine();
    await cluster().add('nodes', nodeOf(node.name, 'i-earlier'));
    await node.run({ web: {} });
    expect(await node.drain(0)).toMatchObject(WAITING);
    expect(await node.drain(59)).toMatchObject(WAITING);
    expect(await node.drain(60)).toMatchObject({ ...DONE, detail: expect.stringContaining('not a node') });
    expect([await isCordoned(node.name), await node.stopping()]).toEqual([false, []]);
  });

  test('an instance that joins during that minute is drained', async () => {
    const node = machine();
    await node.drain(0);
    await node.join({ web: {} });
    expect(await node.drain(60)).toMatchObject(WAITING);
    expect(await node.stopping()).toEqual(['web']);
  });

  test('a node with a name of its own is found by its provider id', async () => {
    const node = machine();
    const name = node.own('custom.example.com');
    await cluster().add('nodes', nodeOf(name, node.id));
    await node.run({ web: {} }, name);
    await node.drain(0);
    expect([await isCordoned(name), await node.stopping(true, name)]).toEqual([true, ['web']]);
  });

  test('a node with no provider id is neither drained nor released', async () => {
    const node = await machine().join({ web: {} }, { providerID: undefined });
    await expect(node.drain(600)).rejects.toThrow('has no provider id');
    expect(await node.stopping()).toEqual([]);
  });

  test('250 pods drain, over several pages', async () => {
    const node = await machine().join(replicas(250));
    await node.drain(0);
    expect(await node.stopping()).toHaveLength(250);
    expect(await node.drain(5)).toMatchObject({ ...WAITING, detail: expect.stringContaining('250 stopping') });
    await node.reap();
    expect(await node.drain(10)).toMatchObject(DONE);
  });
}

export function testLaunch(cluster: () => TestCluster, machine: () => Machine): void {
  test('a launch waits until the node has joined and is Ready', async () => {
    const node = machine();
    expect(await node.awaitNode(0)).toMatchObject({ ...WAITING, detail: expect.stringContaining('has not joined') });
    await cluster().add('nodes', { ...nodeOf(node.name, node.id), status: ready('False') });
    expect(await node.awaitNode(5)).toMatchObject({
      ...WAITING,
      detail: `${node.name} is not Ready: as the test says`,
    });
    await cluster().setStatus('nodes', node.name, ready());
    expect(await node.awaitNode(10)).toMatchObject(DONE);
  });

  test('a node named after its instance id is found at once, and one of any other name after a minute', async () => {
    const [byId, custom] = [machine(), machine()];
    await cluster().add('nodes', nodeOf(byId.id, byId.id));
    await cluster().add('nodes', nodeOf(custom.own('custom'), custom.id));
    const outcomes = [await byId.awaitNode(0), await custom.awaitNode(0), await custom.awaitNode(60)];
    expect(outcomes).toMatchObject([DONE, WAITING, DONE]);
  });

  test.each([
    ['ours is lifted', undefined],
    ['an operator\'s stays', true],
  ])('a cordon of %s', async (_, unschedulable) => {
    const node = await machine().join({}, { unschedulable });
    await node.drain(0);
    expect(await node.awaitNode(0)).toMatchObject(DONE);
    const { spec, metadata } = await cluster().node(node.name);
    expect([spec.unschedulable, Object.keys(metadata.annotations ?? {})]).toEqual([unschedulable, []]);
  });
}
