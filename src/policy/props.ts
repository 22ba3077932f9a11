import type { Duration } from 'aws-cdk-lib';
import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Preference } from './preference';
import type { Protection } from './protection';

/** What happens when every instance that a zone was asked for is protected. */
export enum ZoneBalance {
  /** Another zone gives an instance of the same purchase option. Auto Scaling may rebalance later. */
  BEST_EFFORT = 'BEST_EFFORT',
  /** Scale-in waits for that zone. */
  STRICT = 'STRICT',
}

/** The group, the rules, and the settings of the function that applies them. */
export interface CustomTerminationPolicyProps {
  /** The group: an `AutoScalingGroup`, a `CfnAutoScalingGroup` or, with `attach: false`, an imported one. */
  readonly autoScalingGroup: autoscaling.IAutoScalingGroupRef;

  /**
   * Who must stay. Any one match protects.
   *
   * @default - nobody is protected
   */
  readonly protect?: Protection[];

  /**
   * Who goes last, such as a cluster's leader. An instance that matches goes only when no other can,
   * and never in a rebalance.
   *
   * @default - nobody is kept until last
   */
  readonly avoid?: Protection[];

  /**
   * Who goes first. A later entry breaks the ties of an earlier one.
   *
   * @default - least CPU first if there is no `protect`, `avoid` or `handler` either;
   * otherwise the fallback policies choose
   */
  readonly prefer?: Preference[];

  /**
   * Predefined policies that choose among the instances that the function leaves tied.
   *
   * They do not take over when it returns nobody. With `maxTerminating` or weighted instance types, the function has to
   * break ties itself. It can then follow only `OLDEST_INSTANCE` or `NEWEST_INSTANCE`; under `DEFAULT`, ties go by
   * instance id.
   *
   * @default - those that the group already lists
   */
  readonly fallbackPolicies?: autoscaling.TerminationPolicy[];

  /**
   * Your own function, alias or version in place of the bundled function. A function gets a version and an alias.
   *
   * Rules and function settings cannot be given with it.
   *
   * @default - the bundled function
   */
  readonly handler?: lambda.IFunction;

  /**
   * The name of the alias that the group calls.
   *
   * @default "live"
   */
  readonly aliasName?: string;

  /**
   * Whether another zone may give an instance that a protected one cannot.
   *
   * @default ZoneBalance.BEST_EFFORT
   */
  readonly zoneBalance?: ZoneBalance;

  /**
   * The most instances that may be terminating or draining at once. If the group cannot be read, nobody goes.
   *
   * @default - no limit
   */
  readonly maxTerminating?: number;

  /**
   * Log each decision but return every candidate, so that the fallback policies choose as before.
   *
   * @default false
   */
  readonly dryRun?: boolean;

  /**
   * The service-linked role that may invoke the function. An attached group that names no role is given this one.
   *
   * @default - the group's own, else the account's default one
   */
  readonly serviceLinkedRoleArn?: string;

  /**
   * Create the account's default service-linked role if it is missing, as it is before an account's first group.
   * It is never deleted.
   *
   * @default true
   */
  readonly ensureServiceLinkedRole?: boolean;

  /**
   * Put the function first in the group's termination policies.
   * With `false` the group is left alone, and you give it `policyArn` yourself.
   *
   * @default true
   */
  readonly attach?: boolean;

  /**
   * The function's memory in MB. CPU comes in proportion, and 1,769 MB gives one full vCPU.
   *
   * @default - 512 if the group's maximum size is known to be 200 or less and no signal uses TLS, otherwise 1769
   */
  readonly memorySize?: number;

  /**
   * The function's timeout. Auto Scaling hangs up after 2 seconds whatever this is.
   *
   * @default Duration.seconds(3)
   */
  readonly timeout?: Duration;

  /**
   * Where the function logs its decisions.
   *
   * @default - a new log group that keeps a month and is deleted with the stack
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * The VPC to run the function in. `Signal.http` needs one.
   *
   * @default - none
   */
  readonly vpc?: ec2.IVpc;

  /**
   * The subnets of `vpc` to run the function in. They must reach the AWS APIs that the rules read.
   *
   * @default - the private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * The function's security groups in `vpc`.
   *
   * @default - a new one
   */
  readonly securityGroups?: ec2.ISecurityGroup[];

  /**
   * Skips the check that the function can reach AWS from its subnets, for a network with a way out that the app does
   * not show.
   *
   * @default false
   */
  readonly skipNetworkCheck?: boolean;

  /**
   * Execution environments that are kept started for the alias.
   *
   * @default - none
   */
  readonly provisionedConcurrentExecutions?: number;

  /**
   * Concurrency set aside for the function. At least 2, because Auto Scaling's retries overlap.
   *
   * @default - it shares the account's unreserved concurrency
   */
  readonly reservedConcurrentExecutions?: number;
}
