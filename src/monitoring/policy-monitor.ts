import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { ANSWER_WITHIN_MS, GROUP_DIMENSION, LOG_RECORDS, METRIC_NAMESPACE, POLICY_METRICS } from '../core/names';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import { createAlarms, PERIOD, type AlarmRule } from './alarms';
import { createDashboard } from './dashboard';
import type { DashboardOptions, PolicyAlarmOptions } from './options';

const DECISIONS = `filter record = "${LOG_RECORDS.decision}"`;
const LATEST = ['sort @timestamp desc', 'limit 100'];
const { asked, returned, heldByProtection, heldByUnavailableFact, heldByBudget, timeUsed, blocked, unavailableFacts } = POLICY_METRICS;
const QUERIES = {
  Decisions: [DECISIONS, `fields @timestamp, cause, ${asked}, ${returned}, ${heldByProtection}, ${heldByUnavailableFact}, ${heldByBudget}, ${timeUsed}`, ...LATEST],
  Blocked: [`${DECISIONS} and ${blocked} = 1`, 'fields @timestamp, cause, instances.0.id, instances.0.reason, @message', ...LATEST],
  SourceErrors: [`${DECISIONS} and ${unavailableFacts} > 0`, 'stats count() as calls by errors.0', 'sort calls desc'],
};

/** Calls come only while the group shrinks, so trouble is counted over the last hour and not in a row. */
const TWICE_AN_HOUR = { times: 2, within: 12 };

/**
 * A policy's metrics, alarms and dashboard. Without a log group the function is the user's own, and only Lambda's metrics exist.
 *
 * @internal
 */
export class PolicyMonitor {
  constructor(
    private readonly scope: Construct,
    private readonly group: Group,
    public readonly fn: lambda.IFunction,
    private readonly logGroup?: logs.ILogGroup,
  ) {}

  /** Auto Scaling repeats a call every few seconds, so most sums would count one instance many times. */
  public metric(name: keyof typeof POLICY_METRICS, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    if (!this.logGroup) fail(this.scope, `the metric ${POLICY_METRICS[name]} comes from the bundled function, and this policy has a handler of its own. Use that function's metrics.`);
    return new cloudwatch.Metric({
      namespace: METRIC_NAMESPACE,
      metricName: POLICY_METRICS[name],
      dimensionsMap: { [GROUP_DIMENSION]: this.group.name },
      statistic: 'Maximum',
      period: PERIOD,
      ...options,
    }).attachTo(this.scope);
  }

  public timeUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.logGroup ? this.metric('timeUsed', options) : this.fn.metricDuration({ statistic: 'Maximum', ...options });
  }

  public addAlarms(options: PolicyAlarmOptions): cloudwatch.Alarm[] {
    if (!this.logGroup && (options.blockedFor || options.refreshBlockedFor)) {
      fail(this.scope, 'blockedFor and refreshBlockedFor need the bundled function\'s metrics, and this policy has a handler of its own. Leave them out.');
    }
    return createAlarms(this.scope, this.group, [
      ...(this.logGroup ? this.decisionAlarms(options) : []),
      {
        name: 'NearDeadline',
        meaning: 'the termination policy answers late, and Auto Scaling hangs up after 2 seconds.',
        metric: this.timeUsed(),
        threshold: ANSWER_WITHIN_MS,
        ...TWICE_AN_HOUR,
      },
      { name: 'FunctionErrors', meaning: 'the termination policy fails, which stops scale-in.', metric: this.fn.metricErrors() },
      { name: 'FunctionThrottled', meaning: 'Lambda throttles the termination policy, which stops scale-in.', metric: this.fn.metricThrottles(), ...TWICE_AN_HOUR },
    ], options);
  }

  public addDashboard(options: DashboardOptions): cloudwatch.Dashboard {
    const decisions = this.logGroup && {
      'Asked and returned': [this.metric('asked'), this.metric('returned'), this.metric('blocked')],
      'Held, by reason': [this.metric('heldByProtection'), this.metric('heldByUnavailableFact'), this.metric('heldByBudget')],
    };
    const graphs = {
      ...decisions,
      'Time to answer (ms)': [this.timeUsed()],
      Failures: [...(this.logGroup ? [this.metric('unavailableFacts')] : []), this.fn.metricErrors(), this.fn.metricThrottles()],
    };
    return createDashboard(this.scope, this.group, { graphs, logGroup: this.logGroup, queries: QUERIES }, options);
  }

  private decisionAlarms({ blockedFor = Duration.hours(1), refreshBlockedFor = Duration.minutes(15) }: PolicyAlarmOptions): AlarmRule[] {
    const inEveryCall = { statistic: 'Minimum' };
    return [{
      name: 'ScaleInBlocked',
      meaning: `the termination policy has let no instance go for ${blockedFor.toHumanString()}.`,
      metric: this.metric('blocked', inEveryCall),
      times: this.periods('blockedFor', blockedFor, Duration.days(1)),
    }, {
      name: 'RefreshBlocked',
      meaning: `the termination policy has blocked an instance refresh for ${refreshBlockedFor.toHumanString()}. It fails after an hour.`,
      metric: this.metric('refreshBlocked', inEveryCall),
      times: this.periods('refreshBlockedFor', refreshBlockedFor, Duration.minutes(45)),
    }, {
      name: 'SourceFailing',
      meaning: 'the termination policy cannot read a signal or the group.',
      metric: this.metric('unavailableFacts', inEveryCall),
      ...TWICE_AN_HOUR,
    }];
  }

  private periods(name: string, duration: Duration, longest: Duration): number {
    if (duration.isUnresolved() || !(duration.toMilliseconds() > 0 && duration.toMilliseconds() <= longest.toMilliseconds())) {
      fail(this.scope, `${name} is ${duration.toHumanString()}, but must be a fixed time of more than 0 and at most ${longest.toHumanString()}.`);
    }
    return Math.ceil(duration.toMilliseconds() / PERIOD.toMilliseconds());
  }
}
