import { Token } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import type { PolicySettings } from '../core/policy-settings';
import type { DashboardOptions, PolicyAlarmOptions } from '../monitoring/options';
import { PolicyMonitor } from '../monitoring/policy-monitor';
import type { BundledFunction } from '../private/bundled-function';
import { checkInteger, fail } from '../private/errors';
import { Group } from '../private/group';
import { detachBeforeDeletion } from '../private/provider';
import { aliasOf } from './alias';
import { attach } from './attach';
import { bundledHandler } from './bundled-handler';
import { invokePermission } from './invoke-permission';
import { versionOfOwnHandler } from './own-handler';
import type { CustomTerminationPolicyProps } from './props';

const ALIAS_NAME = /^(?!\d+$)[\w-]{1,128}$/;

/**
 * Lets a Lambda function choose the instances that an Auto Scaling group terminates.
 *
 * It publishes a version and an alias, lets Auto Scaling invoke them, and puts the alias first in the group's
 * termination policies. Adding it to a running group replaces no instance.
 */
export class CustomTerminationPolicy extends Construct implements iam.IGrantable, ec2.IConnectable {
  /** The ARN that goes first in the group's termination policies. */
  public readonly policyArn: string;

  /** The alias that the group calls. Undefined only if `handler` is a version, or was imported by a qualified ARN. */
  public readonly alias?: lambda.IAlias;

  /** Where each decision is logged. Undefined only with your own `handler`. */
  public readonly logGroup?: logs.ILogGroup;

  /** Lets Auto Scaling invoke the function. With `attach: false`, make your group depend on it. */
  public readonly permission: lambda.CfnPermission;

  /**
   * The bundled function's rules and their group, for `PolicyTester`. Undefined with your own handler.
   *
   * @internal
   */
  public readonly _rules?: { readonly group: Group; readonly settings: PolicySettings };

  private readonly monitor: PolicyMonitor;
  private readonly bundled?: BundledFunction;
  private readonly ownHandler?: lambda.IFunction;

  /**
   * Builds the function and, unless `attach` is false, puts it first in the group's termination policies.
   *
   * @param scope the construct's parent, in the group's stack
   * @param id the construct's id in `scope`. Changing it replaces the function and its logs.
   * @param props the group and the rules
   */
  constructor(scope: Construct, id: string, props: CustomTerminationPolicyProps) {
    super(scope, id);
    const group = new Group(this, props.autoScalingGroup);
    this.checkProps(group, props);

    const { handler, aliasName = 'live', provisionedConcurrentExecutions } = props;
    const bundled = handler ? undefined : bundledHandler(this, group, props);
    const version = handler ? versionOfOwnHandler(this, handler, props) : bundled!.version;
    const target = version ? aliasOf(this, { aliasName, version, provisionedConcurrentExecutions }) : handler!;
    this.alias = 'aliasName' in target ? target as lambda.IAlias : undefined;
    this.bundled = bundled?.handler;
    this.ownHandler = handler;
    this._rules = bundled && { group, settings: bundled.settings };
    this.logGroup = bundled?.handler.logGroup;
    // An L2 alias rebuilds its ARN from pieces; its Ref is the same ARN, and readable in a diff.
    const aliasResource = [target.node.defaultChild].find(lambda.CfnAlias.isCfnAlias);
    this.policyArn = aliasResource?.ref ?? target.functionArn;
    const isAttached = props.attach !== false;
    this.monitor = new PolicyMonitor(this, {
      group,
      isAttached,
      fn: this.bundled?.fn ?? target,
      bundled: this.bundled,
    });

    const permission = this.permission = invokePermission(this, group, this.policyArn, props);
    if (!isAttached) return;
    attach(this, group, this.policyArn, props.fallbackPolicies);
    group.dependOn(permission);
    if (bundled) group.dependOn(detachBeforeDeletion(this, aliasResource!, permission));
    if (props.vpc) group.order.waitForNetwork();
    group.order.checkNoCycle(permission, () => bundled?.handler.mayReferToUsersResources ?? true);
  }

  /** The function's role, for grants of your own. What you grant must not refer to the group, which waits for it. */
  public get grantPrincipal(): iam.IPrincipal {
    return (this.bundled?.roleForGrants() ?? this.ownHandler!).grantPrincipal;
  }

  /** The function's security groups. Only a policy whose function is in a VPC has them. */
  public get connections(): ec2.Connections {
    return this.bundled?.connectionsFor(this) ?? this.ownHandler!.connections;
  }

  /**
   * Adds alarms for a blocked scale-in or refresh, a signal that cannot be read, late answers, and a function that
   * fails, is throttled or is not called. For the last, the group is made to collect three of its free metrics.
   *
   * With your own `handler`, only those for the function exist.
   */
  public addAlarms(options: PolicyAlarmOptions = {}): cloudwatch.Alarm[] {
    return this.monitor.addAlarms(options);
  }

  /** Adds a dashboard of the policy's metrics and latest decisions, and saves its log queries. */
  public addDashboard(options: DashboardOptions = {}): cloudwatch.Dashboard {
    return this.monitor.addDashboard(options);
  }

  /** Capacity that Auto Scaling asked for in one call. By default the maximum over 5 minutes. */
  public metricAsked(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('asked', options);
  }

  /** Instances in one answer. By default the maximum over 5 minutes. */
  public metricReturned(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('returned', options);
  }

  /** Candidates that a protection held in one call. By default the maximum over 5 minutes. */
  public metricHeldByProtection(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('heldByProtection', options);
  }

  /** Candidates held in one call because a fact could not be read. By default the maximum over 5 minutes. */
  public metricHeldByUnavailableFact(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('heldByUnavailableFact', options);
  }

  /** Candidates that `maxTerminating` held in one call. By default the maximum over 5 minutes. */
  public metricHeldByBudget(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('heldByBudget', options);
  }

  /** Candidates of a large fleet whose protections one call did not read. By default the maximum over 5 minutes. */
  public metricNotExamined(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('notExamined', options);
  }

  /** Facts that one call could not read in time. By default the maximum over 5 minutes. */
  public metricUnavailableFacts(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('unavailableFacts', options);
  }

  /** 1 for a call that asked for capacity and got nobody, else 0. By default the maximum over 5 minutes. */
  public metricBlocked(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('blocked', options);
  }

  /**
   * 1 for a call of an instance refresh that got nobody, 0 for one that got somebody.
   * By default the maximum over 5 minutes.
   */
  public metricRefreshBlocked(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.metric('refreshBlocked', options);
  }

  /** Milliseconds to an answer, of the 2,000 that Auto Scaling waits. By default the maximum over 5 minutes. */
  public metricTimeUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.timeUsed(options);
  }

  /** Calls in which the function failed. By default the sum over 5 minutes. */
  public metricErrors(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor.policy.fn.metricErrors(options);
  }

  private checkProps(group: Group, props: CustomTerminationPolicyProps): void {
    const { attach = true, fallbackPolicies, aliasName, provisionedConcurrentExecutions } = props;
    if (attach && !group.resource) {
      fail(this, `the group ${group.path} is imported, so its termination policies cannot be set here. Set attach: false, and put policyArn first in them where the group is managed.`);
    }
    if (attach) group.requireSameStack();
    if (!attach && fallbackPolicies) fail(this, 'fallbackPolicies has no effect with attach: false. List them after policyArn where the group is managed.');
    if (aliasName !== undefined && !Token.isUnresolved(aliasName) && !ALIAS_NAME.test(aliasName)) {
      fail(this, `aliasName is "${aliasName}", but must be up to 128 letters, digits, hyphens and underscores, and not digits alone.`);
    }
    checkInteger(this, 'provisionedConcurrentExecutions', provisionedConcurrentExecutions, 1);
  }
}
