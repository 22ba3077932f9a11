import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { ANSWER_WITHIN_MS, LOG_RECORDS, POLICY_METRICS } from '../core/names';
import type { BundledFunction } from '../private/bundled-function';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import { createAlarms, type AlarmRule } from './alarms';
import { createDashboard } from './dashboard';
import { collectGroupMetrics, groupMetric, ourMetric, PERIOD } from './metrics';
import type { DashboardOptions, PolicyAlarmOptions } from './options';

const DECISIONS = `filter record = "${LOG_RECORDS.decision}"`;
const LATEST = ['sort @timestamp desc', 'limit 100'];
const SUMMARY = (
  ['asked', 'returned', 'heldByProtection', 'heldByUnavailableFact', 'heldByBudget', 'timeUsed'] as const
).map((name) => POLICY_METRICS[name]);
const QUERIES = {
  Decisions: [DECISIONS, `fields @timestamp, cause, ${SUMMARY.join(', ')}`, ...LATEST],
  Blocked: [
    `${DECISIONS} and ${POLICY_METRICS.blocked} = 1`,
    'fields @timestamp, cause, instances.0.id, instances.0.reason, @message',
    ...LATEST,
  ],
  SourceErrors: [
    `${DECISIONS} and ${POLICY_METRICS.unavailableFacts} > 0`,
    'stats count() as calls by errors.0',
    'sort calls desc',
  ],
};

/** Calls come only while the group shrinks, so trouble is counted over the last hour and not in a row. */
const TWICE_AN_HOUR = { times: 2, within: 12 };
const IN_EVERY_CALL = { statistic: 'Minimum' };

/** @internal */
export interface MonitoredPolicy {
  readonly group: Group;
  readonly isAttached: boolean;
  readonly fn: lambda.IFunction;
  /** Absent if the function is the user's own. Only AWS's metrics exist then. */
  readonly bundled?: BundledFunction;
}

/**
 * A policy's metrics, alarms and dashboard.
 *
 * @internal
 */
export class PolicyMonitor {
  constructor(private readonly scope: Construct, public readonly policy: MonitoredPolicy) {}

  /** Auto Scaling repeats a call every few seconds, so a sum would count one instance many times. */
  public metric(name: keyof typeof POLICY_METRICS, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    const emitter = this.policy.bundled
      ?? fail(this.scope, `the metric ${POLICY_METRICS[name]} comes from the bundled function, and this policy has a handler of its own. Use that function's metrics.`);
    return ourMetric(emitter, this.policy.group, POLICY_METRICS[name], options);
  }

  public timeUsed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    const { bundled, fn } = this.policy;
    return bundled ? this.metric('timeUsed', options) : fn.metricDuration({ statistic: 'Maximum', ...options });
  }

  public addAlarms(options: PolicyAlarmOptions): cloudwatch.Alarm[] {
    const { group, bundled, fn } = this.policy;
    const { blockedFor = Duration.hours(1), refreshBlockedFor } = options;
    if (!bundled && refreshBlockedFor) {
      fail(this.scope, 'refreshBlockedFor needs the bundled function\'s metrics, and this policy has a handler of its own. Leave it out.');
    }
    return createAlarms(this.scope, group, [
      ...(bundled ? this.decisionAlarms(blockedFor, refreshBlockedFor) : []),
      {
        name: 'NearDeadline',
        meaning: 'the termination policy answers late, and Auto Scaling hangs up after 2 seconds.',
        metric: this.timeUsed(),
        threshold: ANSWER_WITHIN_MS,
        ...TWICE_AN_HOUR,
      },
      {
        name: 'FunctionErrors',
        meaning: 'the termination policy fails, which stops scale-in.',
        metric: fn.metricErrors(),
      },
      {
        name: 'FunctionThrottled',
        meaning: 'Lambda throttles the termination policy, which stops scale-in.',
        metric: fn.metricThrottles(),
        ...TWICE_AN_HOUR,
      },
      this.stalled(blockedFor),
    ], options);
  }

  public addDashboard(options: DashboardOptions): cloudwatch.Dashboard {
    const { group, bundled, fn } = this.policy;
    const metrics = (...names: Array<keyof typeof POLICY_METRICS>) => names.map((name) => this.metric(name));
    const decisions = bundled && {
      'Asked and returned': metrics('asked', 'returned', 'blocked'),
      'Held, by reason': metrics('heldByProtection', 'heldByUnavailableFact', 'heldByBudget'),
    };
    const graphs = {
      ...decisions,
      'Time to answer (ms)': [this.timeUsed()],
      Failures: [...(bundled ? metrics('unavailableFacts') : []), fn.metricErrors(), fn.metricThrottles()],
    };
    return createDashboard(this.scope, group, { graphs, logGroup: bundled?.logGroup, queries: QUERIES }, options);
  }

  private decisionAlarms(blockedFor: Duration, refreshBlockedFor = Duration.minutes(15)): AlarmRule[] {
    return [{
      name: 'ScaleInBlocked',
      times: this.periods('blockedFor', blockedFor, Duration.days(1)),
      meaning: `the termination policy has let no instance go for ${blockedFor.toHumanString()}.`,
      metric: this.metric('blocked', IN_EVERY_CALL),
    }, {
      name: 'RefreshBlocked',
      times: this.periods('refreshBlockedFor', refreshBlockedFor, Duration.minutes(45)),
      meaning: `the termination policy has blocked an instance refresh for ${refreshBlockedFor.toHumanString()}. It fails after an hour.`,
      metric: this.metric('refreshBlocked', IN_EVERY_CALL),
    }, {
      name: 'SourceFailing',
      meaning: 'the termination policy cannot read a signal or the group.',
      metric: this.metric('unavailableFacts', IN_EVERY_CALL),
      ...TWICE_AN_HOUR,
    }];
  }

  /** A function that Auto Scaling cannot call leaves no trace in Lambda's metrics, so this watches the group's. */
  private stalled(blockedFor: Duration): AlarmRule {
    const { group, bundled, isAttached } = this.policy;
    const sizes = {
      capacity: groupMetric(group, 'GroupInServiceCapacity', 'Minimum'),
      instances: groupMetric(group, 'GroupInServiceInstances', 'Minimum'),
      desired: groupMetric(group, 'GroupDesiredCapacity', 'Maximum'),
    };
    if (isAttached) collectGroupMetrics(group, Object.values(sizes));
    // A weighted group rightly stays above its desired capacity by less than one instance.
    const hasSurplus = 'capacity - desired >= capacity / instances';
    // While the bundled function decides, its own alarms say more.
    const decisions = bundled && { decisions: this.metric('asked', { statistic: 'SampleCount' }) };
    return {
      name: 'ScaleInStalled',
      times: this.periods('blockedFor', blockedFor, Duration.days(1)),
      meaning: `it has been above its desired capacity for ${blockedFor.toHumanString()}${bundled ? ', and its termination policy has made no decision' : ''}.`,
      metric: new cloudwatch.MathExpression({
        expression: `IF(${hasSurplus}${decisions ? ' AND FILL(decisions, 0) == 0' : ''}, 1, 0)`,
        usingMetrics: { ...sizes, ...decisions },
        label: 'Above the desired capacity',
      }),
    };
  }

  private periods(name: string, duration: Duration, longest: Duration): number {
    const ms = duration.isUnresolved() ? NaN : duration.toMilliseconds();
    if (!(ms > 0 && ms <= longest.toMilliseconds())) {
      fail(this.scope, `${name} is ${duration.toHumanString()}, but must be a fixed time of more than 0 and at most ${longest.toHumanString()}.`);
    }
    return Math.ceil(ms / PERIOD.toMilliseconds());
  }
}
