/** The Kubernetes steps as an app has them: what they synthesize, and the deployed functions at work. */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { App, aws_ec2 as ec2, aws_ecs as ecs, aws_eks as eks, aws_eks_v2 as eksV2, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { AutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import { parseAllDocuments } from 'yaml';
import { DrainHook, HookStep, LaunchHook } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { cloudFormation, stacksState } from '../stand-in/cloudformation';
import { privateDnsNameOf } from '../stand-in/ec2';
import { eks as eksApi, eksState } from '../stand-in/eks';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { accessOf, addHooks, CLUSTERS, deployBothSteps } from './apps';
import { JOB } from './behaviour';
import { CERT, nodeOf, podOf } from './cluster';
import { failure, StandInCluster } from './stand-in';

const MANIFEST = 'Custom::AWSCDK-EKS-KubernetesResource';
const machine = {
  instanceType: new ec2.InstanceType('m7i.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
};

/** `dependencies` throws on a cycle. */
const awaitedBy = (deployment: Deployment) => [
  ...deployment.dependencies(deployment.id('AWS::AutoScaling::AutoScalingGroup')),
];
const ingressFromHooks = (deployment: Deployment) => deployment.ids('AWS::EC2::SecurityGroupIngress')
  .filter((id) => /^(Drain|Launch)/.test(deployment.properties(id).SourceSecurityGroupId));

describe('synthesis', () => {
  test.each(['aws-eks', 'aws-eks-v2'])('a group of an %s cluster waits for all that its nodes and hooks need', (module) => {
    const stack = new Stack();
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
    const cluster = CLUSTERS[module](stack, vpc, { endpointAccess: eks.EndpointAccess.PRIVATE });
    const group = cluster.addAutoScalingGroupCapacity('Nodes', { instanceType: machine.instanceType });
    addHooks(stack, group, cluster, { vpc });
    cluster.grantAccess('NodeEntry', group.role.roleArn, [], { accessEntryType: 'EC2_LINUX' });

    const deployment = Deployment.of(stack);
    const needed = [MANIFEST, 'AWS::EKS::AccessEntry', 'AWS::EC2::SecurityGroupIngress'].flatMap((type) =>
      deployment.ids(type));
    expect(awaitedBy(deployment)).toEqual(expect.arrayContaining(needed));
    expect(deployment.ids(MANIFEST)).toHaveLength(module === 'aws-eks' ? 3 : 2);
    expect(ingressFromHooks(deployment).map((id) => deployment.properties(id).ToPort)).toEqual([443, 443]);
  });

  test.each(['aws-eks', 'aws-eks-v2', 'L1'])('an %s cluster in another stack gets nothing that refers to the hooks', (module) => {
    const app = new App();
    const [shared, stack] = [new Stack(app, 'Shared'), new Stack(app, 'Nodes')];
    const vpc = new ec2.Vpc(shared, 'Vpc', { maxAzs: 2 });
    const cluster = CLUSTERS[module](shared, vpc);
    addHooks(stack, new AutoScalingGroup(stack, 'Group', { vpc, ...machine }), cluster, {
      vpc,
      grantAccess: module !== 'L1',
    });

    const deployment = Deployment.of(stack);
    expect([shared.dependencies, stack.dependencies]).toEqual([[], [shared]]);
    expect(deployment.ids(MANIFEST)).toHaveLength(module === 'L1' ? 0 : 2);
    expect(deployment.ids('AWS::EKS::AccessEntry')).toHaveLength(module === 'L1' ? 0 : 2);
    expect(ingressFromHooks(deployment)).toHaveLength(2);
    expect(awaitedBy(deployment)).toEqual(expect.arrayContaining(ingressFromHooks(deployment)));
  });

  test('an imported aws-eks cluster gets the rules through its kubectl role, and a warning if its network is unknown', () => {
    const { stack, vpc, autoScalingGroup } = stackWithGroup();
    addHooks(stack, autoScalingGroup, CLUSTERS['imported aws-eks'](stack, vpc), { vpc });
    const deployment = Deployment.of(stack);
    expect(deployment.ids(MANIFEST).map((id) => deployment.properties(id).RoleArn)).toEqual(
      Array(2).fill(expect.stringMatching(/kubectl$/)),
    );
    expect(
      Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('clusterSecurityGroupId')),
    ).toHaveLength(2);
  });

  const drainOn = (module: string, props = {}, hookProps = {}) => ({ stack, vpc, autoScalingGroup }) =>
    addHooks(stack, autoScalingGroup, CLUSTERS[module](stack, vpc, props), hookProps);
  const imported = ({ stack, vpc }) => CLUSTERS['imported aws-eks-v2'](stack, vpc);
  const drainWith = (steps: (given: any) => HookStep[], Hook: any = DrainHook) => (given) =>
    new Hook(given.stack, 'Hook', { autoScalingGroup: given.autoScalingGroup, steps: steps(given) });
  const otherVpc = (given) => drainOn(
    'aws-eks-v2',
    { endpointAccess: eksV2.EndpointAccess.PRIVATE },
    { vpc: new ec2.Vpc(given.stack, 'Other', { maxAzs: 1 }) },
  )(given);

  test.each<[string, (given: any) => unknown, RegExp]>([
    [
      'the default mode of aws-eks',
      drainOn('aws-eks', { authenticationMode: undefined }),
      /is CONFIG_MAP. Set its authenticationMode.*grantAccess/,
    ],
    [
      'the default of aws-eks-v2',
      drainOn('aws-eks-v2', { kubectlProviderOptions: undefined }),
      /no kubectl provider.*kubectlProviderOptions/,
    ],
    ['an L1 cluster', drainOn('L1'), /no kubectl provider.*set grantAccess to false/],
    [
      'a private endpoint',
      drainOn('aws-eks', { endpointAccess: eks.EndpointAccess.PRIVATE }),
      /in no VPC. Set the hook's vpc/,
    ],
    [
      'a limited endpoint',
      drainOn('L1', { network: { publicAccessCidrs: ['192.0.2.0/24'] } }, { grantAccess: false }),
      /in no VPC/,
    ],
    ['a private endpoint in another VPC', otherVpc, /in another VPC.*skipNetworkCheck/],
    [
      'a public endpoint and no NAT',
      (given) => {
        const vpc = new ec2.Vpc(given.stack, 'Isolated', { maxAzs: 1, natGateways: 0 });
        drainOn('L1', {}, { vpc, grantAccess: false })(given);
      },
      /the public endpoint of Fleet\/Cluster, but its subnet .* has no NAT/,
    ],
    [
      'an ECS cluster',
      drainWith(({ stack, vpc }) => [HookStep.drainKubernetes(new ecs.Cluster(stack, 'Ecs', { vpc }))]),
      /needs an EKS cluster/,
    ],
    ['a name', drainWith(() => [HookStep.drainKubernetes('shared' as any)]), /"shared", but needs an EKS cluster/],
    [
      'a drain on a launch',
      drainWith((given) => [HookStep.drainKubernetes(imported(given))], LaunchHook),
      /Put it in a DrainHook/,
    ],
    [
      'a launch step on a drain',
      drainWith((given) => [HookStep.awaitKubernetesNode(imported(given))]),
      /Put it in a LaunchHook/,
    ],
    ['the step twice', drainWith((given) => Array(2).fill(HookStep.drainKubernetes(imported(given)))), /twice/],
    [
      'a cluster of another region',
      drainWith(({ stack }) => [
        HookStep.drainKubernetes(
          eks.CfnCluster.fromClusterArn(stack, 'Far', 'arn:aws:eks:eu-west-1:111122223333:cluster/far'),
        ),
      ]),
      /which is in eu-west-1/,
    ],
    [
      'a warm pool that would reuse cordoned nodes',
      drainWith((given) => {
        given.autoScalingGroup.addWarmPool({ reuseOnScaleIn: true });
        return [HookStep.drainKubernetes(imported(given))];
      }),
      /Add a LaunchHook with HookStep.awaitKubernetesNode/,
    ],
  ])('%s is refused, with the fix', (_, add, message) => {
    const given = stackWithGroup({}, { env: { region: 'us-east-1' } });
    expect(() => {
      add(given);
      given.app.synth();
    }).toThrow(message);
  });

  test('a warm pool may reuse nodes if a launch hook lifts the cordon', () => {
    const given = stackWithGroup();
    given.autoScalingGroup.addWarmPool({ reuseOnScaleIn: true });
    drainOn('imported aws-eks-v2')(given);
    Template.fromStack(given.stack).resourceCountIs('AWS::EKS::AccessEntry', 2);
  });
});

describe('the deployed hooks', () => {
  const start = useHooks(cloudFormation, eksApi);
  let deployment: Deployment;
  let cluster: StandInCluster;
  beforeAll(async () => {
    deployment = deployBothSteps();
    cluster = await StandInCluster.start();
  });
  afterAll(() => cluster.stop());

  const rbacOf = (hook) => accessOf(deployment, hook).objects[0].rules
    .flatMap(({ resources: [resource], verbs }) => verbs.map((verb) => `${verb} ${resource}`)).sort();
  const functionOf = (hook: string) => deployment.id('AWS::Lambda::Function', new RegExp(`^${hook}.*Advance`));
  const ofStep = (actions: string[]) =>
    [...new Set(actions)].filter((action) => /^(eks|cloudformation):/.test(action)).sort();
  let made = 0;

  /** The node has a name of its own, so that finding it takes every rule. */
  async function inCluster(pods: object = {}, given = {}) {
    const fleet = start(deployment);
    const instance = fleet.aws.account.launch({
      id: `i-${String(++made).padStart(17, '0')}`,
      privateAddress: `10.0.0.${made}`,
      ...given,
    });
    const node = `custom-${privateDnsNameOf(instance)}`;
    fleet.aws.account.state(eksState).set('shared', { endpoint: cluster.endpoint, certificate: CERT });
    fleet.aws.account.state(stacksState).set(deployment.stackId, { status: 'CREATE_COMPLETE', resources: {} });
    Object.assign(cluster, { now: () => fleet.aws.now(), requests: [], fault: () => undefined });
    await cluster.add('nodes', nodeOf(node, instance.id));
    for (const [name, options] of Object.entries(pods)) await cluster.add('pods', podOf(name, node, options));
    return { fleet, instance, node };
  }

  test('a drain and a return to service use all that they are granted, in AWS and in the cluster', async () => {
    const { fleet, instance, node } = await inCluster({ db: {} });
    await cluster.setBudget('db', 'db', 1);
    fleet.after(100, () => cluster.setBudget('db', 'db', 0));
    fleet.after(200, () => cluster.removePod('db'));
    const drain = fleet.drain(instance, { destination: 'WarmPool' });
    await fleet.settle();
    expect([drain.result, Math.floor(lengthOf(drain) / 100)]).toEqual(['CONTINUE', 2]);
    expect([...new Set(cluster.requests)].sort()).toEqual(rbacOf('Drain'));
    expect(ofStep(fleet.aws.actions)).toEqual(ofStep(deployment.grantedActions(functionOf('Drain'))));

    cluster.requests = [];
    const launch = fleet.launch(instance, { origin: 'WarmPool' });
    await fleet.settle();
    expect([launch.result, (await cluster.node(node)).spec.unschedulable]).toEqual(['CONTINUE', undefined]);
    expect([...new Set(cluster.requests)].sort()).toEqual(rbacOf('Launch'));
    expect(ofStep(deployment.grantedActions(functionOf('Launch')))).toEqual(['eks:DescribeCluster']);
  });

  test('a Job that never ends is evicted in time to have its whole grace period', async () => {
    const { fleet, instance, node } = await inCluster({ endless: JOB });
    const drain = fleet.drain(instance);
    await fleet.run(110);
    const [{ metadata }] = await cluster.podsOn(node);
    expect((Date.parse(metadata.deletionTimestamp) - drain.startedAt) / 1000).toBe(700);
    expect(drain.result).toBeUndefined();
  });

  test.each([
    ['a budget that never gives way', () => cluster.setBudget('held', 'held', 1)],
    ['an API server that answers 429', () => (cluster.fault = () => failure(429, 'TooManyRequests'))],
  ])('%s holds the instance, and is reported as stalled', async (_, obstruct) => {
    const { fleet, instance } = await inCluster({ held: {} });
    await obstruct();
    const drain = fleet.drain(instance);
    await fleet.run(700, () => fleet.logs.some(({ HookStalled }) => HookStalled === 1));
    expect([drain.result, fleet.logs.some(({ HookStalled }) => HookStalled === 1)]).toEqual([undefined, true]);
  });

  test('the manual\'s YAML has the synthesized rules', () => {
    const page = fs.readFileSync(path.join(__dirname, '..', '..', 'docs', 'kubernetes.md'), 'utf8');
    const documented = parseAllDocuments(/```yaml\n([^]*?)```/.exec(page)![1]).map((document) => document.toJS());
    const synthesized = (
      [
        ['Drain', 'scale-in-drain'],
        ['Launch', 'scale-in-launch'],
      ] as const
    ).flatMap(([hook, name]) => {
      const {
        groups: [group],
        objects,
      } = accessOf(deployment, hook);
      // The CDK labels what it applies.
      return JSON.parse(JSON.stringify(objects).replaceAll(group, name), (key, value) =>
        key === 'labels' ? undefined : value);
    });
    expect(documented).toEqual(synthesized);
  });
});
