import type { Duration } from 'aws-cdk-lib';
import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { HookStep } from '../hooks/hook-step';

/** Settings of `WorkLeases`. */
export interface WorkLeasesProps {
  /** The group: an L2 or L1 group in this stack, one from `cloudformation-include`, or an imported one. */
  readonly autoScalingGroup: autoscaling.IAutoScalingGroupRef;

  /**
   * Whether to install `scale-in-lease` and its agent from the user data of an L2 Linux group.
   *
   * The commands go after those that the user data has so far.
   * This changes the launch template, as does a release of this library whose changelog says so.
   *
   * @default false: put `installCommands()` in an image build or in user data yourself
   */
  readonly installClient?: boolean;

  /**
   * A shell command that makes the worker take no more jobs, run as root on the instance when its drain begins.
   *
   * It must return once the worker takes no more jobs, and must end none. Jobs are admitted until it returns.
   *
   * @default - none: new jobs are refused as soon as the drain begins
   */
  readonly stopCommand?: string;

  /**
   * A shell command that starts the worker again, run as root if a drained instance comes back into service.
   *
   * @default - none
   */
  readonly resumeCommand?: string;

  /**
   * Steps that stop the worker from outside the instance. They run before the drain refuses any job.
   *
   * Nothing undoes them, except `resumeCommand`.
   *
   * @default - none
   */
  readonly stopSteps?: HookStep[];

  /**
   * The role of the group's instances. Each instance is granted its own item of the table.
   *
   * @default - the role of an L2 group; for any other group, synthesis fails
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
   * How long the drain hook may wait for leases and run its other steps, from 30 seconds to 48 hours.
   *
   * @default Duration.hours(48)
   */
  readonly timeout?: Duration;

  /**
   * The drain hook's result when a step fails or time runs out.
   *
   * @default DefaultResult.CONTINUE
   */
  readonly onFailure?: autoscaling.DefaultResult;

  /**
   * Where the functions write their logs.
   *
   * @default - a new log group that keeps a month and is deleted with the stack
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * The VPC of the function that runs the drain hook's steps.
   *
   * Only `HookStep.awaitSignal` with `Signal.http`, and a Kubernetes cluster with a private endpoint, need one.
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
