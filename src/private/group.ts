import { ArnFormat, Aws, Stack, Token } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import { DependencyGroup, type Construct, type IDependable } from 'constructs';
import { referencedResource, render, resourcesIn, type Rendered } from './cfn';
import { fail } from './errors';

/** The part of an IAM statement that says what it applies to. */
export interface IamScope {
  readonly resources: string[];
  readonly conditions?: Record<string, Record<string, string>>;
}

// Rendering a group that waits for dozens of resources is slow, and each construct on it looks several times.
const DECLARED = new WeakMap<object, Rendered>();
const FINAL = new WeakMap<object, Rendered>();
const NEEDS = new WeakMap<Construct, DependencyGroup>();

/** What a construct gives to `dependOn`, now or later, if its group is imported. Such a group cannot wait, so the construct's hooks do. */
export function needsOf(scope: Construct): DependencyGroup {
  if (!NEEDS.has(scope)) NEEDS.set(scope, new DependencyGroup());
  return NEEDS.get(scope)!;
}

/**
 * The user's group, whether L2, L1, included or imported.
 *
 * A group that the app defines waits for what we build, so none of that may refer to it. The IAM scopes here do not.
 */
export class Group {
  /** Absent for an imported group. */
  public readonly resource?: autoscaling.CfnAutoScalingGroup;
  /** Present for a group that the app defines with the L2 construct. */
  public readonly l2?: autoscaling.AutoScalingGroup;

  constructor(private readonly scope: Construct, private readonly ref: autoscaling.IAutoScalingGroupRef) {
    if (!ref?.autoScalingGroupRef) {
      fail(scope, `autoScalingGroup is ${ref?.node?.path ?? ref}, but must be an AutoScalingGroup, a CfnAutoScalingGroup or an imported group.`);
    }
    // A group imported by the Ref of one in this app is that group.
    const candidates = [ref, ref.node.defaultChild, referencedResource(this.name)];
    this.resource = candidates.find(autoscaling.CfnAutoScalingGroup.isCfnAutoScalingGroup);
    const parent = this.resource?.node.scope;
    if (parent && 'addUserData' in parent && parent.node.defaultChild === this.resource) this.l2 = parent as autoscaling.AutoScalingGroup;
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

  /** The L2 group's role, if its launch template has one. */
  public get instanceRole(): iam.IRole | undefined {
    try {
      return this.l2?.role;
    } catch {
      return undefined;
    }
  }

  /** The L2 group's security groups, if its launch template has any. */
  public get connections(): ec2.Connections | undefined {
    try {
      return this.l2?.connections;
    } catch {
      return undefined;
    }
  }

  /** The group's entry in the template, overrides included; empty if it is imported. Call it in `atSynth`. */
  public rendered(): Rendered {
    return this.renderOnce(FINAL);
  }

  /** The same, for a lazy value. That is made before references to other stacks have become imports, so it must not copy one. */
  public declared(): Rendered {
    return this.renderOnce(DECLARED);
  }

  public requireSameStack(): void {
    if (this.resource && this.resource.stack !== Stack.of(this.scope)) {
      fail(this.scope, `the group ${this.path} is in stack ${this.resource.stack.node.path}, and has to wait for this construct's resources. Create this construct in that stack.`);
    }
  }

  /** The group is created after these and deleted before them. Name our constructs or single resources: a user's L2 brings its whole subtree. */
  public dependOn(...dependencies: IDependable[]): void {
    if (this.resource) this.resource.node.addDependency(...dependencies);
    else needsOf(this.scope).add(...dependencies);
  }

  /** What names a conditional group can exist only when the group does. */
  public shareCondition(scope: Construct): void {
    const condition = this.resource?.stack === Stack.of(scope) ? this.resource.cfnOptions.condition : undefined;
    if (condition) for (const { cfnOptions } of resourcesIn(scope)) cfnOptions.condition = condition;
  }

  /** Confines Auto Scaling actions to this group. */
  public get groupScope(): IamScope {
    const arn = (name: string) => Stack.of(this.scope).formatArn({
      service: 'autoscaling',
      resource: 'autoScalingGroup',
      resourceName: `*:autoScalingGroupName/${name}`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    return this.resource ? { resources: [arn('*')], conditions: this.tagConditions('autoscaling:ResourceTag') } : { resources: [arn(this.name)] };
  }

  /** Confines a service's actions on EC2 instances to this group's, by that service's tag condition key such as `ssm:resourceTag`. */
  public instanceScope(conditionKey: string): IamScope {
    return {
      resources: [Stack.of(this.scope).formatArn({ service: 'ec2', resource: 'instance', resourceName: '*' })],
      conditions: this.tagConditions(conditionKey),
    };
  }

  /** Tags, set by AWS itself, that the group's instances carry and no others do. A group that is not imported carries them too. */
  public get identifyingTags(): Record<string, string> {
    if (!this.resource) return { 'aws:autoscaling:groupName': this.name };
    return { 'aws:cloudformation:stack-id': Aws.STACK_ID, 'aws:cloudformation:logical-id': Token.asString(this.resource.logicalId) };
  }

  private renderOnce(renderings: WeakMap<object, Rendered>): Rendered {
    if (!this.resource) return { Properties: {} };
    if (!renderings.has(this.resource)) renderings.set(this.resource, render(this.resource));
    return renderings.get(this.resource);
  }

  private tagConditions(conditionKey: string): IamScope['conditions'] {
    return { StringEquals: Object.fromEntries(Object.entries(this.identifyingTags).map(([key, value]) => [`${conditionKey}/${key}`, value])) };
  }
}
