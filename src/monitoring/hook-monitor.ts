import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import type { Transition } from '../core/hook-settings';
import { GROUP_DIMENSION, HOOK_DIMENSION, HOOK_METRICS, LOG_RECORDS, METRIC_NAMESPACE } from '../core/names';
import type { HookRunner } from '../hooks/hook-runner';
import type { Group } from '../private/group';
import { createAlarms, PERIOD } from './alarms';
import { createDashboard } from './dashboard';
import type { AlarmOptions, DashboardOptions } from './options';

const ACTIONS = `filter record = "${LOG_RECORDS.hook}"`;
const LATEST = ['sort @timestamp desc', 'limit 100'];
const QUERIES = {
  Actions: [ACTIONS, 'fields @timestamp, instanceId, result, seconds, timedOut, failedSteps', ...LATEST],
  Failures: [`${ACTIONS} and (failedSteps > 0 or timedOut = 1)`, 'fields @timestamp, instanceId, @message', ...LATEST],
  Progress: ['filter ispresent(instanceId) and ispresent(message)', 'fields @timestamp, instanceId, message', ...LATEST],
};

const OUTCOME_ALARMS = {
  launch: { name: 'LaunchesAbandoned', meaning: 'a new instance did not become ready and is being replaced.', metric: 'abandoned' },
  terminate: { name: 'DrainTimedOut', meaning: 'a drain ran out of time, so work may have been cut off.', metric: 'timedOut' },
} as const;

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

  public metric(name: keyof typeof HOOK_METRICS, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: METRIC_NAMESPACE,
      metricName: HOOK_METRICS[name],
      dimensionsMap: { [GROUP_DIMENSION]: this.hook.group.name, [HOOK_DIMENSION]: this.hook.hookName },
      statistic: name === 'duration' ? 'Maximum' : 'Sum',
      period: PERIOD,
      ...options,
    }).attachTo(this.scope);
  }

  public addAlarms(options: AlarmOptions): cloudwatch.Alarm[] {
    const outcome = OUTCOME_ALARMS[this.hook.transition];
    return createAlarms(this.scope, this.hook.group, [
      { ...outcome, metric: this.metric(outcome.metric) },
      { name: 'StepsFailed', meaning: 'a step of a lifecycle hook failed.', metric: this.metric('failedSteps') },
      {
        name: 'HookErrors',
        meaning: 'the functions of a lifecycle hook fail, so instances may wait until its timeout.',
        metric: new cloudwatch.MathExpression({ expression: 'advance + dispatch + executions', usingMetrics: this.errors(), label: 'Errors' }),
        // A single failed call is made again.
        times: 2,
        within: 3,
      },
    ], options);
  }

  public addDashboard(options: DashboardOptions): cloudwatch.Dashboard {
    const graphs = {
      Results: [this.metric('continued'), this.metric('abandoned'), this.metric('timedOut')],
      'Duration (s)': [this.metric('duration')],
      Failures: [this.metric('failedSteps'), ...Object.values(this.errors())],
    };
    return createDashboard(this.scope, this.hook.group, { graphs, logGroup: this.runner.advance.logGroup, queries: QUERIES }, options);
  }

  private errors(): Record<string, cloudwatch.Metric> {
    const { advance, dispatch, stateMachine } = this.runner;
    return {
      advance: advance.fn.metricErrors({ label: 'Errors in steps' }),
      dispatch: dispatch.fn.metricErrors({ label: 'Errors in dispatch' }),
      executions: stateMachine.metricFailed({ label: 'Failed executions' }),
    };
  }
}
