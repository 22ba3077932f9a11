import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { CfnRule } from 'aws-cdk-lib/aws-events';
import type { Construct } from 'constructs';
import type { Transition } from '../core/hook-settings';
import { GROUP_DIMENSION, HOOK_DIMENSION, HOOK_METRICS, HOOK_STALLED_METRIC, LOG_RECORDS } from '../core/names';
import type { HookRunner } from '../hooks/hook-runner';
import { resourcesIn } from '../private/cfn';
import type { Group } from '../private/group';
import { createAlarms, type AlarmRule } from './alarms';
import { createDashboard } from './dashboard';
import { collectGroupMetrics, groupMetric, ourMetric, PERIOD } from './metrics';
import type { AlarmOptions, DashboardOptions } from './options';

const METRICS = { ...HOOK_METRICS, stalled: HOOK_STALLED_METRIC };

const ACTIONS = `filter record = "${LOG_RECORDS.hook}"`;
const NOTES = 'filter ispresent(instanceId) and ispresent(message)';
const LATEST = ['sort @timestamp desc', 'limit 100'];
const QUERIES = {
  Actions: [ACTIONS, 'fields @timestamp, instanceId, result, seconds, timedOut, failedSteps', ...LATEST],
  Failures: [`${ACTIONS} and (failedSteps > 0 or timedOut = 1)`, 'fields @timestamp, instanceId, @message', ...LATEST],
  Progress: [NOTES, 'fields @timestamp, instanceId, message', ...LATEST],
};

const BY_TRANSITION = {
  launch: {
    name: 'LaunchesAbandoned',
    meaning: 'a new instance did not become ready and is being replaced.',
    metric: 'abandoned',
    waitingMetric: 'GroupPendingInstances',
  },
  terminate: {
    name: 'DrainTimedOut',
    meaning: 'a drain ran out of time, so work may have been cut off.',
    metric: 'timedOut',
    waitingMetric: 'GroupTerminatingInstances',
  },
} as const;

/** A single failed or throttled call is made again. */
const TWICE_IN_15_MINUTES = { times: 2, within: 3 };

type Metrics = Record<string, cloudwatch.Metric>;

/** CloudWatch takes a missing datapoint in a sum for 0. */
const sumOf = (usingMetrics: Metrics, label: string) =>
  new cloudwatch.MathExpression({ expression: Object.keys(usingMetrics).join(' + '), usingMetrics, label });

/**
 * The metrics, alarms and dashboard of a hook that has steps.
 *
 * @internal
 */
export class HookMonitor {
  constructor(
    private readonly scope: Construct,
    private readonly runner: HookRunner,
    private readonly hook: { group: Group; hookName: string; transition: Transition },
  ) {}

  public metric(name: keyof typeof METRICS, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    const { group, hookName } = this.hook;
    return ourMetric(this.runner.advance, group, METRICS[name], {
      dimensionsMap: { [GROUP_DIMENSION]: group.name, [HOOK_DIMENSION]: hookName },
      statistic: name === 'duration' ? 'Maximum' : 'Sum',
      ...options,
    });
  }

  public addAlarms(options: AlarmOptions): cloudwatch.Alarm[] {
    const { name, meaning, metric } = BY_TRANSITION[this.hook.transition];
    return createAlarms(this.scope, this.hook.group, [
      { name, meaning, metric: this.metric(metric) },
      { name: 'StepsFailed', meaning: 'a step of a lifecycle hook failed.', metric: this.metric('failedSteps') },
      {
        name: 'HookStalled',
        meaning: 'a step of a lifecycle hook cannot move on, so its instance waits.',
        metric: this.metric('stalled'),
      },
      {
        name: 'HookErrors',
        meaning: 'the functions of a lifecycle hook fail or cannot be called, so instances may wait until its timeout.',
        metric: sumOf(this.errors(), 'Errors'),
        ...TWICE_IN_15_MINUTES,
      },
      {
        name: 'HookThrottled',
        meaning: 'Lambda or Step Functions throttles a lifecycle hook, so instances wait.',
        metric: sumOf(this.throttles(), 'Throttles'),
        ...TWICE_IN_15_MINUTES,
      },
      this.notRunning(),
    ], options);
  }

  public addDashboard(options: DashboardOptions): cloudwatch.Dashboard {
    const trouble = Object.values({ ...this.errors(), ...this.throttles() });
    const graphs = {
      Results: [this.metric('continued'), this.metric('abandoned'), this.metric('timedOut')],
      'Duration (s)': [this.metric('duration')],
      Failures: [this.metric('failedSteps'), this.metric('stalled'), ...trouble],
    };
    const { logGroup } = this.runner.advance;
    return createDashboard(this.scope, this.hook.group, { graphs, logGroup, queries: QUERIES }, options);
  }

  /** The sweep runs each minute. Its silence alone would also fire while the stack is being created. */
  private notRunning(): AlarmRule {
    const { group, transition } = this.hook;
    const waiting = groupMetric(group, BY_TRANSITION[transition].waitingMetric, 'Minimum');
    collectGroupMetrics(group, [waiting]);
    return {
      name: 'HookNotRunning',
      meaning: 'instances wait, and nothing calls the lifecycle hook\'s function, as when its rules are disabled.',
      metric: new cloudwatch.MathExpression({
        expression: 'IF(waiting > 0 AND FILL(calls, 0) == 0, 1, 0)',
        usingMetrics: { waiting, calls: this.runner.dispatch.fn.metricInvocations() },
        label: 'Waiting, with no sweep',
      }),
      times: 2,
    };
  }

  private errors(): Metrics {
    const { advance, dispatch, stateMachine } = this.runner;
    const sum = (namespace: string, metricName: string, dimensionsMap: Record<string, string>, label: string) =>
      new cloudwatch.Metric({ namespace, metricName, dimensionsMap, label, statistic: 'Sum', period: PERIOD });
    const rules = resourcesIn(this.runner).filter(CfnRule.isCfnRule).map(({ ref, node }, n) => (
      [`rule${n}`, sum('AWS/Events', 'FailedInvocations', { RuleName: ref }, `Failed calls by the rule ${node.id}`)]
    ));
    const LambdaFunctionArn = advance.functionArn;
    return {
      advance: advance.fn.metricErrors({ label: 'Errors in steps' }),
      dispatch: dispatch.fn.metricErrors({ label: 'Errors in dispatch' }),
      executions: stateMachine.metricFailed({ label: 'Failed executions' }),
      // Lambda does not count a call that it denies.
      turns: sum('AWS/States', 'LambdaFunctionsFailed', { LambdaFunctionArn }, 'Failed calls by the state machine'),
      ...Object.fromEntries(rules),
    };
  }

  private throttles(): Metrics {
    const { advance, dispatch, stateMachine } = this.runner;
    return {
      advanceThrottles: advance.fn.metricThrottles({ label: 'Throttled steps' }),
      dispatchThrottles: dispatch.fn.metricThrottles({ label: 'Throttled dispatch' }),
      executionThrottles: stateMachine.metricThrottled({ label: 'Throttled executions' }),
    };
  }
}
