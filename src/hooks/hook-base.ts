import { Lazy, Stack, type CfnResource, type Duration } from 'aws-cdk-lib';
import { CfnLifecycleHook, DefaultResult, LifecycleTransition } from 'aws-cdk-lib/aws-autoscaling';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { heartbeatTimeout, MAX_HEARTBEAT_TIMEOUT } from '../core/hook-settings';
import type { HookMetadata, HookPlan, Transition } from '../core/hook-settings';
import type { StepSettings } from '../core/step-settings';
import { HookMonitor } from '../monitoring/hook-monitor';
import type { AlarmOptions, DashboardOptions } from '../monitoring/options';
import { resourcesIn } from '../private/cfn';
import { atSynth, fail } from '../private/errors';
import { Group } from '../private/group';
import { Instances } from '../private/instances';
import { checkNetwork } from '../private/network';
import { granteeFor } from '../private/policies';
import { checkCompleteCommand, completeCommand } from './complete-command';
import { checkHookWithoutSteps, checkResult, checkSettings } from './hook-checks';
import type { HookProps } from './hook-props';
import { HookRunner } from './hook-runner';
import type { HookStep } from './hook-step';
import { addInlineHook } from './inline-hooks';
import { bindNotification } from './notification';

/** What a `LaunchHook` and a `DrainHook` have in common. */
export abstract class HookBase extends Construct implements iam.IGrantable, ec2.IConnectable {
  /** The hook's name in Auto Scaling: the stack's name and a hash of this construct's path. */
  public readonly lifecycleHookName: string;
  /** How long all the steps may take. */
  public readonly timeout: Duration;
  /** @internal */
  public readonly _group: Group;
  /** @internal */
  public readonly _instances: Instances;
  /** @internal */
  public readonly _steps: StepSettings[] = [];
  /**
   * Absent until the hook has a step, or the app asks for something that only steps have.
   *
   * @internal
   */
  public _runner?: HookRunner;
  /**
   * What `addAlarms` was given, for a hook that one of this hook's steps adds later.
   *
   * @internal
   */
  public _alarmOptions?: AlarmOptions;

  private readonly transition: Transition;
  private isCompleteGranted = false;

  /**
   * Use `LaunchHook` or `DrainHook`.
   *
   * @param scope the construct's parent, in the group's stack
   * @param id the construct's id in `scope`
   * @param props the group and the steps
   * @param transition whether the hook holds instances that launch or that terminate
   * @param timeout how long all the steps may take
   * @param onFailure the result when a step fails or time runs out
   */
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
    this._instances = new Instances(this, group, props);

    const seconds = timeout.toSeconds();
    const notification = bindNotification(this, group, props);
    const hasSteps = () => this._steps.length > 0;
    const metadata = (): HookMetadata => (
      { cdkScaleIn: 1, timeout: seconds, completedBy: hasSteps() ? 'steps' : notification ? 'target' : 'instance' }
    );
    const specification = {
      lifecycleHookName: this.lifecycleHookName,
      lifecycleTransition: transition,
      defaultResult: onFailure,
      // Without steps, nothing but the heartbeat timeout ends the wait.
      heartbeatTimeout: Lazy.uncachedNumber({
        produce: () => (hasSteps() ? heartbeatTimeout(seconds) : Math.min(seconds, MAX_HEARTBEAT_TIMEOUT)),
      }),
      notificationMetadata: props.notificationMetadata
        ?? Lazy.uncachedString({ produce: () => JSON.stringify(metadata()) }),
      notificationTargetArn: notification?.targetArn,
      roleArn: notification?.role.roleArn,
    };
    if (group.resource) {
      addInlineHook(this, group, specification);
    } else {
      const hook = new CfnLifecycleHook(this, 'Resource', { ...specification, autoScalingGroupName: group.name });
      group.order.holdBack(hook);
    }
    // Auto Scaling sends a test message when the hook is made, so the role needs its policy by then.
    if (notification) this.waitForUsers(notification.role, ...notification.carriers);
    group.order.waitForNetwork();

    for (const step of props.steps ?? []) this.addStep(step);
    atSynth(this, () => {
      if (hasSteps()) return [];
      const isCompleted = Boolean(notification) || this.isCompleteGranted;
      const abandonsAll = this.transition === 'launch' && onFailure === DefaultResult.ABANDON && !isCompleted;
      return checkHookWithoutSteps(this, props, abandonsAll);
    });
  }

  /** The role of the function that runs the steps. What you grant it must not refer to the group. */
  public get role(): iam.IRole {
    return this.runner().advance.roleForGrants();
  }

  /** The role of the function that runs the steps, for grants of your own. */
  public get grantPrincipal(): iam.IPrincipal {
    return this.role.grantPrincipal;
  }

  /** The security groups of the function that runs the steps. Only a hook with a `vpc` has them. */
  public get connections(): ec2.Connections {
    return this.runner().advance.connectionsFor(this);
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
    if (typeof step?._bind !== 'function') {
      fail(this, `step ${this._steps.length + 1} is ${step}, but must come from a method of HookStep.`);
    }
    if (this.props.notificationTarget) {
      fail(this, 'it has both steps and a notificationTarget, and whichever finished first would complete the action. Use HookStep.invoke to run your own code as a step, or drop the steps.');
    }
    const { transition, onFailure, _group: group, _instances: instances, _steps: steps } = this;
    const { skipNetworkCheck = false } = this.props;
    const handler = this.runner().advance;
    steps.push(step._bind({ scope: this, group, handler, transition, instances, skipNetworkCheck }));
    handler.configure({ steps, timeout: this.timeout.toSeconds(), onFailure } satisfies HookPlan);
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
    this.isCompleteGranted = true;
    // The CDK puts a function's permissions, subscriptions and event source mappings beneath it.
    this.waitForUsers(grantee);
    const ours = granteeFor({
      scope: this,
      group: this._group,
      id: 'Complete',
      role: role as iam.IRole,
      otherwise: 'it cannot complete the hook',
      mayReferToGroup: true,
    });
    // An instance has to look up its group's name.
    iam.Grant.addToPrincipal({
      grantee: ours,
      actions: ['autoscaling:DescribeAutoScalingInstances'],
      resourceArns: ['*'],
    });
    const { resources, conditions } = this._group.groupScope;
    const actions = ['autoscaling:CompleteLifecycleAction', 'autoscaling:RecordLifecycleActionHeartbeat'];
    return iam.Grant.addToPrincipal({ grantee: ours, actions, resourceArns: resources, conditions });
  }

  /**
   * A shell command, for user data or a script, with which a Linux instance completes its own action.
   * It needs `curl` and the AWS CLI.
   *
   * The instance role, if one is known, is given `grantComplete`.
   *
   * @param result what to complete the action with, `CONTINUE` if left out
   */
  public completeCommand(result?: DefaultResult): string {
    checkResult(this, 'result', result ?? DefaultResult.CONTINUE);
    if (this._instances.hasRole) this.grantComplete(this._instances.role('completeCommand'));
    this._instances.call('autoscaling');
    const command = completeCommand(this.lifecycleHookName, result ?? DefaultResult.CONTINUE);
    atSynth(this, () => {
      const isOnlyWay = this.transition === 'launch' && this._steps.length === 0 && !this.props.notificationTarget;
      return checkCompleteCommand(this, command, isOnlyWay ? this.onFailure : undefined);
    });
    return command;
  }

  /**
   * Adds alarms for abandoned launches or timed-out drains, for steps that fail or stall, and for functions that fail,
   * are throttled or are not called. For the last, the group is made to collect one of its free metrics.
   *
   * The hook must have a step by the time that the app is synthesized.
   */
  public addAlarms(options: AlarmOptions = {}): cloudwatch.Alarm[] {
    this._alarmOptions = options;
    return this.monitor().addAlarms(options);
  }

  /** Adds a dashboard of the hook's metrics and latest actions, and saves its log queries. The hook needs a step. */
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

  /** Above 0 while a step cannot move on. By default the sum over 5 minutes. */
  public metricStalled(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.monitor().metric('stalled', options);
  }

  private monitor(): HookMonitor {
    const { transition, _group: group, lifecycleHookName: hookName } = this;
    return new HookMonitor(this, this.runner(), { group, hookName, transition });
  }

  private runner(): HookRunner {
    if (this._runner) return this._runner;
    const { transition, _group: group, lifecycleHookName: hookName } = this;
    const { logGroup, vpc, vpcSubnets, securityGroups, skipNetworkCheck } = this.props;
    const placement = { logGroup, vpc, vpcSubnets, securityGroups };
    const runner = this._runner = new HookRunner(this, 'Runner', { group, hookName, transition, ...placement });
    const handler = runner.advance;
    checkNetwork({ scope: this, group, handler }, skipNetworkCheck);
    group.order.waitForTriggered(runner);
    group.order.checkNoCycle(handler.fn.node.defaultChild as CfnResource, () => handler.mayReferToUsersResources);
    return runner;
  }

  /** No action of this hook begins before these constructs of the user's exist, or is open after they have gone. */
  private waitForUsers(...candidates: unknown[]): void {
    this._group.order.waitIfPossible(() => candidates.filter(Construct.isConstruct).flatMap(resourcesIn));
  }
}
