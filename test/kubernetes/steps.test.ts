/** The Kubernetes steps against the stand-in, which can also fail as a real API server seldom does on demand. */
import { rootCertificates } from 'node:tls';
import * as fc from 'fast-check';
import { bearerToken } from '../../lambda/kubernetes/eks';
import { cloudFormation } from '../stand-in/cloudformation';
import { ec2 } from '../stand-in/ec2';
import { eks, eksState } from '../stand-in/eks';
import { StandIn } from '../stand-in/server';
import { DONE, JOB, MIRROR, testDrain, testLaunch, WAITING } from './behaviour';
import { Machine } from './machine';
import { failure, StandInCluster } from './stand-in';

let aws: StandIn;
let cluster: StandInCluster;
const machine = () => new Machine(aws, cluster);

beforeAll(async () => {
  [aws, cluster] = await Promise.all([StandIn.start(cloudFormation, ec2, eks), StandInCluster.start()]);
  aws.enforceRates = false;
});
afterEach(() => void (aws.fault = cluster.fault = () => undefined));
afterAll(() => Promise.all([aws.stop(), cluster.stop()]));

describe('drainKubernetes', () => testDrain(() => cluster, machine));
describe('awaitKubernetesNode', () => testLaunch(() => cluster, machine));

const FAULTS = {
  'sheds load': failure(429, 'TooManyRequests'),
  'has an internal error': failure(500, 'InternalError'),
  'denies the request': failure(403, 'Forbidden'),
  'is hidden by a gateway\'s 404': [404, '<html>Not Found</html>'],
  'does not serve the path': failure(404, 'NotFound'),
  'is hidden by a gateway\'s 200': [200, '<html>Welcome</html>'],
  'drops the connection': 'reset',
  'never answers': 'hang',
} as const;

describe.each(Object.entries(FAULTS))('an API server that %s', (_, fault: any) => {
  const failOn = (node: Machine, failing: string) => (cluster.fault = (request) => {
    if (request === failing && fault === 'hang') node.abort();
    return request === failing ? fault : undefined;
  });

  test('releases nothing at any request, even while the stack is deleted, and the drain goes on afterwards', async () => {
    const node = await machine().join({ web: {} });
    node.stack.status = 'DELETE_IN_PROGRESS';
    for (const request of ['get nodes', 'patch nodes', 'list pods', 'create pods/eviction']) {
      failOn(node, request);
      await expect(node.drain(100)).rejects.toThrow();
    }
    failOn(node, 'nothing');
    expect(await node.drain(110)).toMatchObject(WAITING);
    await node.reap();
    expect(await node.drain(120)).toMatchObject(DONE);
  });

  test('does not make an instance pass for one that is no node', async () => {
    const node = machine();
    failOn(node, 'list nodes');
    await expect(node.drain(100)).rejects.toThrow();
  });
});

test('whatever fails and whenever pods arrive, a drain ends, and only once nothing but daemons is left', async () => {
  const KINDS = { replica: {}, job: JOB, daemon: { owner: 'DaemonSet' }, mirror: MIRROR };
  const look = fc.record({
    arrives: fc.array(fc.constantFrom(...Object.keys(KINDS)), { maxLength: 3 }),
    failing: fc.array(
      fc.option(fc.constantFrom<any>(...Object.values(FAULTS).filter((fault) => fault !== 'hang')), { freq: 2 }),
    ),
    podsEnd: fc.boolean(),
  });
  await fc.assert(fc.property(fc.array(look, { minLength: 1, maxLength: 4 }), async (looks) => {
    const node = await machine().join();
    const work = async () =>
      (await cluster.podsOn(node.name)).filter(({ metadata }) => /replica|job/.test(metadata.name));
    const calm = { arrives: [], failing: [], podsEnd: true };
    for (const [n, { arrives, failing, podsEnd }] of [...looks, calm, calm, calm].entries()) {
      await node.run(Object.fromEntries(arrives.map((kind, m) => [`${kind}-${n}-${m}`, KINDS[kind]])));
      const faults = [...failing];
      cluster.fault = () => faults.shift() ?? undefined;
      const outcome = await node.drain(100 + n).catch(() => WAITING);
      expect((await node.stopping()).filter((name) => !name.startsWith('replica'))).toEqual([]);
      if (outcome.status === 'done') return expect(await work()).toEqual([]);
      if (!podsEnd) continue;
      await node.reap();
      for (const { metadata: { name } } of await work()) if (name.includes('job')) await cluster.removePod(name);
    }
    throw new Error('The drain did not end');
  }), { seed: 1, numRuns: 25 });
});

test('one eviction that fails keeps no other from going', async () => {
  const node = await machine().join({ a: {}, b: {}, c: {} });
  cluster.fault = (_request, name) => (name === node.own('a') ? failure(500, 'InternalError') : undefined);
  await expect(node.drain(0)).rejects.toThrow(/-a\/eviction answered 500/);
  expect(await node.stopping()).toEqual(['b', 'c']);
});

test('a pod that another has replaced under the same name is not evicted in its place', async () => {
  const node = await machine().join({ db: { owner: 'StatefulSet' } });
  cluster.fault = (request) => void (request === 'create pods/eviction' && node.run({ db: {} }, node.own('other')));
  await node.drain(0);
  expect(await node.stopping(false, node.own('other'))).toEqual(['db']);
});

test('a server whose certificate is not the cluster\'s is sent nothing', async () => {
  const node = await machine().join();
  aws.account.state(eksState).get(node.clusterNames.drain)!.certificate = rootCertificates[0];
  cluster.requests = [];
  await expect(node.drain(100)).rejects.toThrow(/self-signed certificate/);
  expect(cluster.requests).toEqual([]);
});

test.each(['eks', 'ec2', 'cloudformation'])('a throttle of %s is not taken for an answer', async (throttled) => {
  const node = await machine().join({ db: {} }, { unschedulable: true });
  await cluster.setBudget(node.own('db'), node.own('db'), 1);
  aws.fault = ({ service }) => (service === throttled ? 'throttle' : undefined);
  await expect(node.drain(100)).rejects.toThrow(/Too Many|exceeded/);
});

test('a cluster that does not exist fails both steps', async () => {
  const node = machine();
  aws.account.state(eksState).clear();
  const failed = { status: 'failed', detail: expect.stringContaining('there is no cluster') };
  expect([await node.drain(0), await node.awaitNode(0)]).toMatchObject([failed, failed]);
});

test('a launch that waits a quarter of an hour reads all nodes four times', async () => {
  const node = machine();
  cluster.fault = (request) => (request === 'list nodes' ? [200, { items: [], metadata: {} }] : undefined);
  cluster.requests = [];
  for (let seconds = 0; seconds <= 900; seconds += 60) await node.awaitNode(seconds);
  expect(cluster.requests.filter((request) => request === 'list nodes')).toHaveLength(4);
});

test.each([
  ['eu-west-1', 'https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&'],
  ['cn-north-1', 'https://sts.cn-north-1.amazonaws.com.cn/?Action=GetCallerIdentity&'],
])('in %s the token names the region\'s own STS', async (region, start) => {
  const env = jest.replaceProperty(process, 'env', { ...process.env, AWS_REGION: region });
  const token = await bearerToken('shared').finally(() => env.restore());
  expect(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString().slice(0, start.length)).toBe(start);
});
