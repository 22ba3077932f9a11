/** The Kubernetes steps against the real API server, each under the RBAC rules that its hook synthesizes. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { bearerToken } from '../../lambda/kubernetes/eks';
import { cloudFormation } from '../stand-in/cloudformation';
import { ec2 } from '../stand-in/ec2';
import { eks } from '../stand-in/eks';
import { StandIn } from '../stand-in/server';
import { accessOf, deployBothSteps } from './apps';
import { JOB, MIRROR, testDrain, testLaunch } from './behaviour';
import { ControlPlane } from './control-plane';
import { Machine, TIMEOUT } from './machine';

jest.setTimeout(300_000);

let aws: StandIn;
let plane: ControlPlane;
/** The Kubernetes groups of each hook's role. */
const groups: Record<string, string[]> = {};
/** The hook whose role a token stands for, by the name of the cluster that it was signed for. */
const hookOf = new Map<string, string>();

const urlIn = (token: string) => new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());

function signedAt(token: string): Date {
  return new Date(urlIn(token).searchParams.get('X-Amz-Date')!.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
}

/** As EKS does, it takes only a token that was signed for this cluster. */
async function groupsOf(token: string): Promise<string[] | undefined> {
  for (const [cluster, hook] of hookOf) if (token === await bearerToken(cluster, signedAt(token))) return groups[hook];
  return undefined;
}

function machine(): Machine {
  const made = new Machine(aws, plane);
  hookOf.set(made.clusterNames.drain, 'Drain').set(made.clusterNames.launch, 'Launch');
  return made;
}

beforeAll(async () => {
  aws = await StandIn.start(cloudFormation, ec2, eks);
  plane = await ControlPlane.start(groupsOf);
  aws.enforceRates = false;
  const deployment = deployBothSteps();
  for (const hook of ['Drain', 'Launch'] as const) {
    const access = accessOf(deployment, hook);
    await plane.apply(...access.objects);
    groups[hook] = access.groups;
  }
  const canList = () =>
    plane.kubectl(['auth', 'can-i', 'list', 'nodes', '--as=hook', `--as-group=${groups.Launch[0]}`]);
  await plane.until(() => canList().then(() => true, () => false));
});
afterAll(() => Promise.all([aws?.stop(), plane?.stop()]));

describe('drainKubernetes', () => testDrain(() => plane, machine));
describe('awaitKubernetesNode', () => testLaunch(() => plane, machine));

test.each([
  ['no access entry', 'Nobody', /answered 401.*needs an access entry/],
  ['only the launch step\'s rules', 'Launch', /answered 403: pods is forbidden.*RBAC rules/],
])('a role with %s is refused, and told the fix', async (_, hook, message) => {
  const node = await machine().join({ web: {} });
  hookOf.set(node.clusterNames.drain, hook);
  await expect(node.drain(100)).rejects.toThrow(message);
});

test('the same pods go as with kubectl drain, except that work goes later and finished pods stay', async () => {
  const selector = { matchLabels: { app: 'logs' } };
  const template = {
    metadata: { labels: selector.matchLabels },
    spec: { containers: [{ name: 'app', image: 'app' }] },
  };
  await plane.apply({
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'owner' },
    spec: { selector, template },
  });
  const pods = {
    replica: {},
    pending: { phase: 'Pending' },
    stateful: { owner: 'StatefulSet' },
    scratch: { spec: { volumes: [{ name: 'scratch', emptyDir: {} }] } },
    tolerant: { spec: { tolerations: [{ operator: 'Exists' }] } },
    guarded: {},
    daemon: { owner: 'DaemonSet' },
    mirror: MIRROR,
    job: JOB,
    bare: { owner: null },
    finished: { ...JOB, phase: 'Succeeded' },
  };
  const [ours, theirs] = [await machine().join(pods), await machine().join(pods)];
  for (const node of [ours, theirs]) await plane.setBudget(node.own('guarded'), node.own('guarded'), 1);

  // It never ends, since the budget is never met and no kubelet removes a pod.
  const stop = new AbortController();
  const flags = ['--ignore-daemonsets', '--delete-emptydir-data', '--force'];
  const kubectl = plane.kubectl(['drain', theirs.name, ...flags], stop.signal).catch(() => {});
  await plane.until(async () => (await theirs.stopping(false)).length <= 3).finally(() => stop.abort());
  await kubectl;
  expect(await theirs.stopping(false)).toEqual(['daemon', 'guarded', 'mirror']);

  await ours.drain(0);
  expect(await ours.stopping(false)).toEqual(['bare', 'daemon', 'finished', 'guarded', 'job', 'mirror']);
  await ours.drain(TIMEOUT - 620);
  expect(await ours.stopping()).toEqual(await theirs.stopping());
  expect(await ours.stopping(false)).toEqual(['daemon', 'finished', 'guarded', 'mirror']);
});

test('the token is the one that the AWS CLI signs', async () => {
  const env = jest.replaceProperty(process, 'env', { ...process.env, AWS_SESSION_TOKEN: 'a/b+c=' });
  const { stdout } = await promisify(execFile)('aws', ['eks', 'get-token', '--cluster-name', 'shared'], {
    env: process.env,
  });
  const { token } = JSON.parse(stdout).status;
  const made = await bearerToken('shared', signedAt(token), process.env.AWS_ENDPOINT_URL).finally(() => env.restore());
  const partsOf = (one: string) => [urlIn(one).origin, Object.fromEntries(urlIn(one).searchParams)];
  expect(partsOf(made)).toEqual(partsOf(token));
});
