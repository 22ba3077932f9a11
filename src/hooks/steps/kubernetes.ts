import { Aws, Stack, Token, type CfnResource } from 'aws-cdk-lib';
import type { ICluster, IClusterRef } from 'aws-cdk-lib/aws-eks';
import { Construct } from 'constructs';
import type { AwaitKubernetesNodeStepSettings, DrainKubernetesStepSettings } from '../../core/kubernetes-settings';
import { awsAuthOf } from '../../private/cdk-internals';
import { resourcesIn } from '../../private/cfn';
import { atSynth, fail } from '../../private/errors';
import { StackSurvey } from '../../private/stack-survey';
import type { StepHost } from '../../private/step-host';
import { grantAccess, type Rules } from './kubernetes-access';
import { resourceOf } from './kubernetes-cluster';
import { reachEndpoint } from './kubernetes-network';

/** How a Kubernetes step gets into the cluster. */
export interface KubernetesStepOptions {
  /**
   * Whether to add an access entry for the hook's role, and a manifest with the step's RBAC rules.
   *
   * Set it to `false` if you grant that access yourself, or the cluster has no kubectl provider.
   *
   * @default true
   */
  readonly grantAccess?: boolean;
}

const NODE_RULES: Rules = { nodes: ['get', 'list', 'patch'] };
const DRAIN_RULES: Rules = { ...NODE_RULES, pods: ['list'], 'pods/eviction': ['create'] };
const SECURITY_GROUP_RULES = ['AWS::EC2::SecurityGroupIngress', 'AWS::EC2::SecurityGroupEgress'];

/** Holds what a Kubernetes step adds to its hook. */
class KubernetesStep extends Construct {
  constructor(public readonly host: StepHost) {
    super(host.scope, 'Kubernetes');
  }
}

function checkCluster({ scope, group }: StepHost, usedBy: string, cluster: IClusterRef): void {
  // An ECS cluster has a clusterRef too.
  if (!cluster?.clusterRef || 'hasEc2Capacity' in cluster) {
    fail(scope, `${usedBy} was given ${cluster?.node?.path ?? JSON.stringify(cluster)}, but needs an EKS cluster. Pass the construct, or import it.`);
  }
  for (const part of ['region', 'account'] as const) {
    const [here, there] = [Stack.of(scope)[part], cluster.env[part]];
    if (here !== there && !Token.isUnresolved(here) && !Token.isUnresolved(there)) {
      fail(scope, `${usedBy} was given ${cluster.node.path}, which is in ${there}. Use one in ${here}, where the group is.`);
    }
  }
  const resource = resourceOf(cluster);
  if (resource) group.order.checkNoCycle(resource);
}

/** What a node needs to join and to report, and the function to reach it: who may sign in, and what may connect. */
function accessResources({ scope, group, handler }: StepHost, cluster: IClusterRef): CfnResource[] {
  const securityGroups = [(cluster as Partial<ICluster>).connections, group.connections]
    .concat(handler.props.vpc && handler.fn.connections)
    .flatMap((connections) => connections?.securityGroups ?? []);
  const awsAuth = awsAuthOf(cluster);
  return [
    ...StackSurvey.of(scope).ofType('AWS::EKS::AccessEntry'),
    ...awsAuth ? resourcesIn(awsAuth) : [],
    ...securityGroups.flatMap(resourcesIn).filter((child) => SECURITY_GROUP_RULES.includes(child.cfnResourceType)),
  ];
}

/** Gives the function its way into the cluster, and returns the cluster's name. */
function bind(host: StepHost, usedBy: string, cluster: IClusterRef, options: KubernetesStepOptions, rules: Rules) {
  checkCluster(host, usedBy, cluster);
  if (host.scope.node.children.some((child) => child instanceof KubernetesStep)) {
    fail(host.scope, `it has ${usedBy} twice, but an instance is a node of one cluster. Remove one.`);
  }
  const within = new KubernetesStep(host);
  host.handler.allow(['eks:DescribeCluster'], { resources: [cluster.clusterRef.clusterArn] });
  if (options.grantAccess ?? true) grantAccess(host, within, usedBy, cluster, rules);
  reachEndpoint(host, within, usedBy, cluster);
  host.group.order.waitIfPossible(() => accessResources(host, cluster));
  return cluster.clusterRef.clusterName;
}

function checkCordonIsLifted({ scope, group }: StepHost): string[] {
  const pool = group.reusingWarmPool()?.resource;
  const lifts = (step: Construct) =>
    step instanceof KubernetesStep && step.host.transition === 'launch' && group.isName(step.host.group.name);
  if (!pool || scope.node.root.node.findAll().some(lifts)) return [];
  return [`HookStep.drainKubernetes leaves a node cordoned, so one that the warm pool ${pool.node.path} reuses would take no pods. Add a LaunchHook with HookStep.awaitKubernetesNode, which lifts the cordon.`];
}

/** @internal */
export function bindDrainKubernetes(
  host: StepHost,
  cluster: IClusterRef,
  options: KubernetesStepOptions,
): DrainKubernetesStepSettings {
  if (host.transition === 'launch') {
    fail(host.scope, 'HookStep.drainKubernetes on a launch would leave every new node unable to take pods. Put it in a DrainHook.');
  }
  const name = bind(host, 'HookStep.drainKubernetes', cluster, options, DRAIN_RULES);
  atSynth(host.scope, () => checkCordonIsLifted(host));
  const stackId = host.group.resource && Aws.STACK_ID;
  if (stackId) host.handler.allow(['cloudformation:DescribeStacks'], { resources: [stackId] });
  return { kind: 'drainKubernetes', cluster: name, stackId };
}

/** @internal */
export function bindAwaitKubernetesNode(
  host: StepHost,
  cluster: IClusterRef,
  options: KubernetesStepOptions,
): AwaitKubernetesNodeStepSettings {
  if (host.transition !== 'launch') {
    fail(host.scope, 'HookStep.awaitKubernetesNode on a drain would let a departing node take pods. Put it in a LaunchHook.');
  }
  const name = bind(host, 'HookStep.awaitKubernetesNode', cluster, options, NODE_RULES);
  return { kind: 'awaitKubernetesNode', cluster: name };
}
