/**
 * The order in which CloudFormation creates things, and so the reverse of that in which it deletes them.
 *
 * The group waits for all that our constructs need, so that its first and its last instances are covered.
 * It follows that none of that may refer to the group. An imported group cannot wait, so our hooks on it do.
 */
import type { CfnResource } from 'aws-cdk-lib';
import { CfnAutoScalingGroup, CfnLifecycleHook } from 'aws-cdk-lib/aws-autoscaling';
import { Vpc, VpcEndpoint } from 'aws-cdk-lib/aws-ec2';
import { CfnPolicy } from 'aws-cdk-lib/aws-iam';
import { CfnPermission } from 'aws-cdk-lib/aws-lambda';
import { DependencyGroup, type Construct, type IDependable } from 'constructs';
import { lazyDependencies } from './cdk-internals';
import { resourcesIn } from './cfn';
import { atSynth } from './errors';
import { StackSurvey } from './stack-survey';

const REFERENCE = /(?:"Ref":"|"Fn::GetAtt":\[?"|\$\{)(?!AWS::)(\w+)/g;
/** A route refers to its NAT gateway, and so brings it along. */
const NETWORK_TYPES = ['Route', 'VPCEndpoint', 'SubnetRouteTableAssociation', 'VPCGatewayAttachment']
  .map((name) => `AWS::EC2::${name}`);
/** Where a `Vpc` makes these, they name only one another. So a walk need not render them, which is slow. */
const PLAIN_NETWORK_TYPES = [
  'VPC',
  'Subnet',
  'RouteTable',
  'SubnetRouteTableAssociation',
  'InternetGateway',
  'VPCGatewayAttachment',
  'NatGateway',
].map((name) => `AWS::EC2::${name}`);

/** What one of our constructs makes its group wait for. */
export class CreationOrder {
  private readonly needs = new DependencyGroup();
  private readonly survey: StackSurvey;

  /** @param group absent if the group is imported */
  constructor(private readonly scope: Construct, private readonly group?: CfnAutoScalingGroup) {
    this.survey = StackSurvey.of(scope);
    group?.node.addDependency(this.needs);
  }

  /** Makes a hook on an imported group wait in the group's place. */
  public holdBack(hook: CfnLifecycleHook): void {
    hook.node.addDependency(this.needs);
  }

  /** For our own constructs, and for single resources that are known not to refer to the group. */
  public waitFor(...dependencies: IDependable[]): void {
    this.needs.add(...dependencies);
  }

  /**
   * For functions of ours with their triggers. Each permission leads to its rule and its function, and they to all the
   * rest. Policies are named too, since a rename of the group deletes them and nothing that lies between it and them.
   */
  public waitForTriggered(functions: Construct): void {
    const isEnd = (resource: CfnResource) => CfnPermission.isCfnPermission(resource) || CfnPolicy.isCfnPolicy(resource);
    this.needs.add(lazyDependencies(() => resourcesIn(functions).filter(isEnd)));
  }

  /**
   * For the user's resources. `find` runs at synthesis, so what is added later counts.
   * A resource is passed over if it is in another stack, may not exist, or waits for a group or a hook itself.
   */
  public waitIfPossible(find: () => CfnResource[]): void {
    this.needs.add(lazyDependencies(() => find().filter((resource) => this.canWaitFor(resource))));
  }

  /** CloudFormation would otherwise create routes and endpoints beside the first instances, and delete them early. */
  public waitForNetwork(): void {
    this.waitIfPossible(() => this.survey.once('network', () => networkIn(this.survey)));
  }

  /**
   * Fails at synthesis if `start`, which the group waits for, leads back to the group. CloudFormation would only list
   * the resources. The check renders all that `start` needs, which is slow, so `isNeeded` can rule it out.
   */
  public checkNoCycle(start: CfnResource, isNeeded = () => true): void {
    atSynth(this.scope, () => {
      const chain = this.group && isNeeded() ? this.chain(start, (resource) => resource === this.group) : undefined;
      if (!chain) return [];
      const [culprit, group] = chain.slice(-2).map(({ node }) => node.path);
      return [`${culprit} refers to the group ${group}, which has to wait for it: a dependency cycle. Take the group's name from the event instead, and scope permissions by tag.`];
    });
  }

  private canWaitFor(resource: CfnResource): boolean {
    const { condition } = resource.cfnOptions;
    if (resource.stack !== this.survey.stack) return false;
    if (condition && condition !== this.group?.cfnOptions.condition) return false;
    // The walk must not enter a group or a hook: it is their dependencies that are being worked out.
    const waitsItself = () => this.chain(resource, isGroupOrHook) !== undefined;
    return !this.survey.once(`waits: ${resource.node.path}`, waitsItself);
  }

  /** The resources on a way from this one to one that it waits for, directly or not, and that `isEnd` accepts. */
  private chain(
    from: CfnResource,
    isEnd: (resource: CfnResource) => boolean,
    seen = new Set<CfnResource>(),
  ): CfnResource[] | undefined {
    if (isEnd(from)) return [from];
    if (seen.has(from) || from.stack !== this.survey.stack) return undefined;
    seen.add(from);
    for (const next of this.survey.once(`needs: ${from.node.path}`, () => this.createdBefore(from))) {
      const rest = this.chain(next, isEnd, seen);
      if (rest) return [from, ...rest];
    }
    return undefined;
  }

  private createdBefore(resource: CfnResource): CfnResource[] {
    const isPlain = PLAIN_NETWORK_TYPES.includes(resource.cfnResourceType) && isOfVpcConstruct(resource);
    const { Properties = {}, DependsOn = [] } = isPlain ? {} : this.survey.render(resource);
    const referred = [...JSON.stringify(Properties).matchAll(REFERENCE)].map(([, id]) => id);
    // Constructs' dependencies are not in DependsOn until the CDK has collected them all.
    const { scopes } = resource.node;
    const declared = scopes.slice(scopes.indexOf(resource.stack) + 1).flatMap(({ node }) => node.dependencies);
    return [
      ...referred.concat(DependsOn).flatMap((id) => this.survey.byLogicalId(id) ?? []),
      ...declared.flatMap(resourcesIn),
    ];
  }
}

function isGroupOrHook(resource: CfnResource): boolean {
  return CfnAutoScalingGroup.isCfnAutoScalingGroup(resource) || CfnLifecycleHook.isCfnLifecycleHook(resource);
}

function isOfVpcConstruct({ node }: CfnResource): boolean {
  return node.scopes.some((parent) => parent instanceof Vpc);
}

/** An endpoint is of no use without its security group's rules, so all that is beneath it counts. */
function networkIn(survey: StackSurvey): CfnResource[] {
  const endpoints = survey.ofType('AWS::EC2::VPCEndpoint')
    .flatMap(({ node }) => (node.scope instanceof VpcEndpoint ? resourcesIn(node.scope) : []));
  return [...NETWORK_TYPES.flatMap((type) => survey.ofType(type)), ...endpoints];
}
