import { ArnFormat, Aws, Stack, Token, type CfnResource } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct, IDependable } from 'constructs';
import { LOGICAL_ID_TAG, STACK_TAG } from '../core/names';
import { isSame, referencedResource, resourcesIn, type Rendered } from './cfn';
import { CreationOrder } from './creation-order';
import { fail } from './errors';
import { StackSurvey } from './stack-survey';

/** The part of an IAM statement that says what it applies to. */
export interface IamScope {
  readonly resources: string[];
  readonly conditions?: Record<string, Record<string, string>>;
  /** Names a resource that still needs the grant while CloudFormation deletes it. See `keepUntilGone`. */
  readonly neededBy?: string;
}

/** The L2 group's getters throw where its launch template lacks what they return. */
function ifPresent<Value>(get: () => Value): Value | undefined {
  try {
    return get();
  } catch {
    return undefined;
  }
}

/**
 * The user's group, whether L2, L1, included or imported, as one of our constructs sees it.
 *
 * A group that the app defines waits for what we build, so none of that may refer to it. The IAM scopes here do not.
 */
export class Group {
  /** Absent for an imported group. */
  public readonly resource?: autoscaling.CfnAutoScalingGroup;
  /** Present for a group that the app defines with the L2 construct. */
  public readonly l2?: autoscaling.AutoScalingGroup;
  public readonly order: CreationOrder;

  constructor(private readonly scope: Construct, public readonly ref: autoscaling.IAutoScalingGroupRef) {
    if (!ref?.autoScalingGroupRef) {
      fail(scope, `autoScalingGroup is ${ref?.node?.path ?? ref}, but must be an AutoScalingGroup, a CfnAutoScalingGroup or an imported group.`);
    }
    // A group imported by the Ref of one in this app is that group.
    const candidates = [ref, ref.node.defaultChild, referencedResource(this.name)];
    this.resource = candidates.find(autoscaling.CfnAutoScalingGroup.isCfnAutoScalingGroup);
    const parent = this.resource?.node.scope;
    if (parent && 'addUserData' in parent && parent.node.defaultChild === this.resource) {
      this.l2 = parent as autoscaling.AutoScalingGroup;
    }
    this.order = new CreationOrder(scope, this.resource);
  }

  /** Unless the group is imported, using this in anything that it waits for is a dependency cycle. */
  public get name(): string {
    return this.ref.autoScalingGroupRef.autoScalingGroupName;
  }

  /** Whether a value, literal or deploy-time, is this group's name. */
  public isName(value: string): boolean {
    return value === this.name || (this.resource !== undefined && referencedResource(value) === this.resource);
  }

  public get path(): string {
    return (this.l2 ?? this.resource ?? this.ref).node.path;
  }

  /** What tells the group from others in the stack, without referring to it: its logical id, or an imported name. */
  public get identity(): string {
    return this.resource ? Token.asString(this.resource.logicalId) : this.name;
  }

  /** False also where the app does not tell. */
  public get runsWindows(): boolean {
    return this.l2?.osType === ec2.OperatingSystemType.WINDOWS;
  }

  /** The L2 group's role, if its launch template has one. */
  public get instanceRole(): iam.IRole | undefined {
    return ifPresent(() => this.l2?.role);
  }

  /** The L2 group's security groups, if its launch template has any. */
  public get connections(): ec2.Connections | undefined {
    return ifPresent(() => this.l2?.connections);
  }

  /** The L2 group's user data, if its launch template has any. */
  public get userData(): ec2.UserData | undefined {
    return ifPresent(() => this.l2?.userData);
  }

  /** The group's entry in the template, overrides included; empty if it is imported. Call it at synthesis. */
  public rendered(): Rendered {
    return this.resource ? StackSurvey.of(this.scope).render(this.resource) : { Properties: {} };
  }

  /** The resources of a type in this stack that name the group, such as its warm pool. Call it at synthesis. */
  public attached(type: string): Array<{ resource: CfnResource; properties: Rendered }> {
    const survey = StackSurvey.of(this.scope);
    const names = () => [this.name, this.rendered().Properties.AutoScalingGroupName];
    return survey.ofType(type)
      .map((resource) => ({ resource, properties: survey.render(resource).Properties }))
      .filter(({ properties }) => names().some((name) => isSame(survey.stack, name, properties.AutoScalingGroupName)));
  }

  /** The warm pool, if drained instances may go back to it and later return to service. Call it at synthesis. */
  public reusingWarmPool(): { resource: CfnResource; properties: Rendered } | undefined {
    return this.attached(autoscaling.CfnWarmPool.CFN_RESOURCE_TYPE_NAME)
      .find(({ properties }) => String(properties.InstanceReusePolicy?.ReuseOnScaleIn ?? false) !== 'false');
  }

  public requireSameStack(): void {
    if (this.resource && this.resource.stack !== Stack.of(this.scope)) {
      fail(this.scope, `the group ${this.path} is in stack ${this.resource.stack.node.path}, and has to wait for this construct's resources. Create this construct in that stack.`);
    }
  }

  /**
   * The group is created after these and deleted before them. Name our own constructs or single resources.
   * For the user's, which may refer to the group, use `order.waitIfPossible`.
   */
  public dependOn(...dependencies: IDependable[]): void {
    this.order.waitFor(...dependencies);
  }

  /** What names a conditional group can exist only when the group does. */
  public shareCondition(scope: Construct): void {
    const condition = this.resource?.stack === Stack.of(scope) ? this.resource.cfnOptions.condition : undefined;
    if (condition) for (const { cfnOptions } of resourcesIn(scope)) cfnOptions.condition = condition;
  }

  /** Confines Auto Scaling actions to this group. */
  public get groupScope(): IamScope {
    if (!this.resource) return { resources: [groupArn(this.scope, this.name)] };
    return this.byTags(groupArn(this.scope, '*'), 'autoscaling:ResourceTag');
  }

  /** Confines a service's actions to this group's instances, by its tag condition key such as `ssm:resourceTag`. */
  public instanceScope(conditionKey: string): IamScope {
    const instances = Stack.of(this.scope).formatArn({ service: 'ec2', resource: 'instance', resourceName: '*' });
    return this.byTags(instances, conditionKey);
  }

  /** Tags, set by AWS itself, that only this group's instances carry. A group that is not imported has them too. */
  public get identifyingTags(): Record<string, string> {
    if (!this.resource) return { 'aws:autoscaling:groupName': this.name };
    return { [STACK_TAG]: Aws.STACK_ID, [LOGICAL_ID_TAG]: this.identity };
  }

  private byTags(arn: string, conditionKey: string): IamScope {
    const tags = Object.entries(this.identifyingTags).map(([key, value]) => [`${conditionKey}/${key}`, value]);
    return { resources: [arn], conditions: { StringEquals: Object.fromEntries(tags) }, neededBy: this.identity };
  }
}

export function groupArn(scope: Construct, name: string): string {
  return Stack.of(scope).formatArn({
    service: 'autoscaling',
    resource: 'autoScalingGroup',
    resourceName: `*:autoScalingGroupName/${name}`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}
