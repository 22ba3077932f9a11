import { Lazy, Names, Stack, type CfnResource, type Duration } from 'aws-cdk-lib';
import { CfnLifecycleHook, DefaultResult, LifecycleTransition } from 'aws-cdk-lib/aws-autoscaling';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct, type IDependable } from 'constructs';
import { heartbeatTimeout, MAX_HEARTBEAT_TIMEOUT, type HookMetadata, type HookPlan, type Transition } from '../core/hook-settings';
import type { StepSettings } from '../core/step-settings';
import { HookMonitor } from '../monitoring/hook-monitor';
import type { AlarmOptions, DashboardOptions } from '../monitoring/options';
import { checkNoCycle, holdsUsersValues } from '../private/cycle';
import { atSynth, fail } from '../private/errors';
import { Group, needsOf } from '../private/group';
import { acknowledge } from '../private/nag';
import { checkNetwork, networkDependencies } from '../private/network';
import { readerDependencies, subtreeDependencies } from './awaitable';
import { completeCommand } from './complete-command';
import { checkHookWithoutSteps, checkResult, checkSettings } from './hook-checks';
import type { HookProps } from './hook-props';
import { HookRunner } from './hook-runner';
import type { HookStep } from './hook-step';
import { addInlineHook } from './inline-hooks';
import { bindNotification } from './notification';

/** What a `LaunchHook` and a `DrainHook` have in common. */
export abstract class HookBase extends Construct {
  /** The hook's name in Auto Scaling: the stack's name and a hash of this construct's path. */
  public readonly lifecycleHookName: string;
  /** How long all the steps may take. */
  public readonly timeout: Duration;
  /** @internal */
  public readonly _group: Group;
  /**
   * Absent until the hook has a step.
   *
   * @internal
   */
  public _runner?: HookRunner;

  private readonly transition: Transition;
  private readonly steps: StepSettings[] = [];
  private readonly separateHook?: CfnLifecycleHook;
  private completePolicy?: iam.Policy;

  protected constructor(
    scope: Construct,
    id: string,
    private readonly props: HookProps,
    transition: LifecycleTransition,
    timeout: Duration,
    private readonly onFailure: DefaultResult,
  ) {
    super(scope, id);
    const group = this._group = new Group(this, props.autoScalingGroup);
    group.requireSameStack();
    checkSettings(this, props, timeout, onFailure);
    this.timeout = timeout;
    this.transition = transition === LifecycleTransition.INSTANCE_LAUNCHING ? 'launch' : 'terminate';
    this.lifecycleHookName = `${Stack.of(this).stackName}-${this.node.addr.slice(2, 14)}`;

    const seconds = timeout.toSeconds();
    const notification = bindNotification(this, group, props);
    const completedBy = () => (this._runner ? 'steps' : notification ? 'target' : 'instance');
    const specification = {
      lifecycleHookName: this.lifecycleHookName,
      lifecycleTransition: transition,
      defaultResult: onFailure,
      // Without steps, nothing but the heartbeat timeout ends the wait.
      heartbeatTimeout: Lazy.number({ produce: () => (this._runner ? heartbeatTimeout(seconds) : Math.min(seconds, MAX_HEARTBEAT_TIMEOUT)) }),
      notificationMetadata: props.notificationMetadata
        ?? Lazy.string({ produce: () => JSON.stringify({ cdkScaleIn: 1, timeout: seconds, completedBy: completedBy() } satisfies HookMetadata) }),
      notificationTargetArn: notification?.targetArn,
      roleArn: notification?.role.roleArn,
    };
    if (group.resource) addInlineHook(this, group, specification);
    else this.separateHook = new CfnLifecycleHook(this, 'Resource', { ...specification, autoScalingGroupName: group.name });
    // Auto Scaling sends a test message when the hook is made, so the role needs its policy by then.
    if (notification) this.waitFor(subtreeDependencies(this, notification.role), readerDependencies(this, notification.carriers));
    this.waitFor(networkDependencies(this));
    this.separateHook?.node.addDependency(...this.node.scopes.map(needsOf));

    for (const step of props.steps ?? []) this.addStep(step);
    atSynth(this, () => {
      const abandonsAll = this.transition === 'launch' && onFailure === DefaultResult.ABANDON && !notification && !this.completePolicy;
      return this._runner ? [] : checkHookWithoutSteps(this, props, timeout, abandonsAll);
    });
  }

  /** Where each action's progress and outcome are logged. A hook without steps has none. */
  public get logGroup(): ILogGroup | undefined {
    return this._runner?.advance.logGroup;
  }

  /** Has one execution for each lifecycle action, named after the instance. A hook without steps has none. */
  public get stateMachine(): IStateMachine | undefined {
    return this._runner?.stateMachine;
  }

  /** Adds a step after those that the hook has. */
  public addStep(step: HookStep): void {
    if (typeof step?._bind !== 'function') fail(this, `step ${this.steps.length + 1} is ${step}, but must come from a method of HookStep.`);
    if (this.props.notificationTarget) {
      fail(this, 'it has both steps and a notificationTarget, and whichever finished first would complete the action. Use HookStep.invoke to run your own code as a step, or drop the steps.');
    }
    const { transition, _group: group } = this;
    const handler = (this._runner ??= this.createRunner()).advance;
    this.steps.push(step._bind({ scope: this, group, handler, transition, instanceRole: (neededBy) => this.requireInstanceRole(neededBy) }));
    handler.configure({ steps: this.steps, timeout: this.timeout.toSeconds(), onFailure: this.onFailure } satisfies HookPlan);
  }

  /**
   * Lets a role complete lifecycle actions and send their heartbeats.
   *
   * IAM can narrow this to the group, but not to one hook or one instance.
   *
   * @param grantee a role, or something that has one, such as a function
   */
  public grantComplete(grantee: iam.IGrantable): iam.Grant {
    const role = grantee.grantPrincipal;
    if (!('roleName' in role)) fail(this, `grantComplete needs a role, or something that has one, but was given ${role}.`);
    // A policy of our own, since the group could not wait for one of the user's that refers to it.
    if (!this.completePolicy) {
      this.completePolicy = new iam.Policy(this, 'Complete', { policyName: `${Names.uniqueResourceName(this, { maxLength: 120 })}Complete` });
      acknowledge(this.completePolicy, 'IAM5', 'The group has no ARN yet and is confined by its tags. Describing instances takes no resource.');
      this.waitFor(subtreeDependencies(this, this.completePolicy));
    }
    (role as iam.IRole).attachInlinePolicy(this.completePolicy);
    this.waitFor(readerDependencies(this, [grantee]));
    const { resources, conditions } = this._group.groupScope;
    const actions = ['autoscaling:CompleteLifecycleAction', 'autoscaling:RecordLifecycleActionHeartbeat'];
    // An instance has to look up its group's name.
    this.completePolicy.addStatements(new iam.PolicyStatement({ actions: ['autoscaling:DescribeAutoScalingInstances'], resources: ['*'] }));
    return iam.Grant.addToPrincipal({ grantee: this.completePolicy, actions, resourceArns: resources, conditions });
  }

  /**
   * A shell command, for user data or a script, with which a Linux instance completes its own action. It needs `curl` and the AWS CLI.
   *
   * The instance role, if one is known, is given `grantComplete`.
   *
   * @param result what to complete the action with, `CONTINUE` if left out
   */
  public completeCommand(result?: DefaultResult): string {
    checkResult(this, 'result', result ?? DefaultResult.CONTINUE);
    const role = this.props.instanceRole ?? this._group.instanceRole;
    if (role) this.grantComplete(role);
    return completeCommand(this.lifecycleHookName, result ?? DefaultResult.CONTINUE);
  }

  /** Adds alarms for abandoned launches or timed-out drains, for failed steps, and for errors in the hook's own functions. It needs a step. */
  public addAlarms(options: AlarmOptions = {}): cloudwatch.Alarm[] {
    return this.monitor().addAlarms(options);
  }

  /** Adds a dashboard of the hook's metrics and latest actions, and saves its log queries. It needs a step. */
  public addDashboard(options: DashboardOptions = {}): cloudwatch.Dashboard {
    return this.monitor().addDashboard(options);
  }

  /** Seconds from the start of an action to its end. By default the maximum over 5 minutes. */
  public metricDuration(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('duration', options);
  }

  /** Actions that ended with `CONTINUE`. By default the sum over 5 minutes. */
  public metricContinued(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('continued', options);
  }

  /** Actions that ended with `ABANDON`. By default the sum over 5 minutes. */
  public metricAbandoned(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('abandoned', options);
  }

  /** Actions whose time ran out before the steps were done. By default the sum over 5 minutes. */
  public metricTimedOut(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('timedOut', options);
  }

  /** Steps that failed. By default the sum over 5 minutes. */
  public metricFailedSteps(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('failedSteps', options);
  }

  private monitor(): HookMonitor {
    const runner = this._runner ?? fail(this, 'metrics, alarms and dashboards come from running steps, and this hook has none yet. Add a step first.');
    return new HookMonitor(this, runner, { group: this._group, hookName: this.lifecycleHookName, transition: this.transition });
  }

  private createRunner(): HookRunner {
    const { transition, _group: group, lifecycleHookName: hookName } = this;
    const { logGroup, vpc, vpcSubnets, securityGroups, skipNetworkCheck } = this.props;
    const runner = new HookRunner(this, 'Runner', { group, hookName, transition, logGroup, vpc, vpcSubnets, securityGroups });
    checkNetwork({ scope: this, group, handler: runner.advance }, skipNetworkCheck);
    // A step's text or a log group may hold the group's name.
    checkNoCycle(this, group, runner.advance.fn.node.defaultChild as CfnResource, () => Boolean(logGroup || vpc) || holdsUsersValues(this.steps));
    this.waitFor(runner);
    return runner;
  }

  private requireInstanceRole(neededBy: string): iam.IRole {
    const role = this.props.instanceRole ?? this._group.instanceRole
      ?? fail(this, `${neededBy} needs the role of the instances, and the group ${this._group.path} does not tell it. Pass it as instanceRole.`);
    this.waitFor(subtreeDependencies(this, role));
    return role;
  }

  /** No action of this hook begins before these exist, or is left open after they are gone. */
  private waitFor(...dependencies: IDependable[]): void {
    (this.separateHook ?? this._group.resource!).node.addDependency(...dependencies);
  }
}
