import type { Duration } from 'aws-cdk-lib';
import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as sns from 'aws-cdk-lib/aws-sns';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import type { HookStep } from './hook-step';

/** What launch hooks and drain hooks have in common. */
export interface HookProps {
  /** The group: an L2 or L1 group in this stack, one from `cloudformation-include`, or an imported one. */
  readonly autoScalingGroup: autoscaling.IAutoScalingGroupRef;

  /**
   * What to do or wait for, in order.
   *
   * @default - none: the instance completes the action, or whatever reads `notificationTarget` does
   */
  readonly steps?: HookStep[];

  /**
   * The role of the group's instances, which steps grant what they need.
   *
   * @default - the role of an L2 group; for any other group, a step that needs the role fails synthesis
   */
  readonly instanceRole?: iam.IRole;

  /**
   * Whether steps that run on the instance grant its role what the Systems Manager agent needs.
   *
   * Turn it off if your account uses Default Host Management Configuration: an instance whose role has the grant
   * stops using the account's role for Systems Manager.
   *
   * @default true
   */
  readonly grantSystemsManager?: boolean;

  /**
   * Where Auto Scaling announces each action of a hook that has no steps: a topic, a queue, or a target from
   * `aws-autoscaling-hooktargets`.
   *
   * @default - actions are announced only to EventBridge
   */
  readonly notificationTarget?: sns.ITopic | sqs.IQueue | autoscaling.ILifecycleHookTarget;

  /**
   * The role with which Auto Scaling sends to `notificationTarget`.
   *
   * @default - a new role, shared by the group's hooks
   */
  readonly notificationRole?: iam.IRole;

  /**
   * Text that Auto Scaling adds to each announcement, up to 1,023 characters.
   *
   * @default - JSON that tells `cdk-scale-in doctor` the hook's timeout and who completes it
   */
  readonly notificationMetadata?: string;

  /**
   * Where the hook's functions write their logs.
   *
   * @default - a new log group that keeps a month and is deleted with the stack
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * The VPC of the function that runs the steps.
   *
   * Only `HookStep.awaitSignal` with `Signal.http`, and a Kubernetes cluster with a private endpoint, need one.
   *
   * The function must still reach the AWS APIs, through a NAT gateway or VPC endpoints.
   *
   * @default - the function runs outside any VPC
   */
  readonly vpc?: ec2.IVpc;

  /**
   * Where in `vpc` the function runs.
   *
   * @default - the private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * The function's security groups in `vpc`.
   *
   * @default - a new security group
   */
  readonly securityGroups?: ec2.ISecurityGroup[];

  /**
   * Skips the checks that the function and the instances can reach AWS from their subnets, for a network with a way
   * out that the app does not show.
   *
   * @default false
   */
  readonly skipNetworkCheck?: boolean;
}

/** Settings of a `LaunchHook`. */
export interface LaunchHookProps extends HookProps {
  /**
   * How long all the steps may take, from 30 seconds to 48 hours.
   *
   * @default Duration.minutes(15)
   */
  readonly timeout?: Duration;

  /**
   * The result when a step fails or time runs out. `ABANDON` replaces the instance, and `CONTINUE` puts it in service.
   *
   * @default DefaultResult.ABANDON
   */
  readonly onFailure?: autoscaling.DefaultResult;
}

/** Settings of a `DrainHook`. */
export interface DrainHookProps extends HookProps {
  /**
   * How long all the steps may take, from 30 seconds to 48 hours.
   *
   * @default Duration.hours(1)
   */
  readonly timeout?: Duration;

  /**
   * The result when a step fails or time runs out.
   *
   * Both let the instance go.
   * `ABANDON` also cuts short the group's other terminate hooks, or retains the instance if the group's lifecycle
   * policy says so.
   *
   * @default DefaultResult.CONTINUE
   */
  readonly onFailure?: autoscaling.DefaultResult;
}
