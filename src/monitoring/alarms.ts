import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { Construct } from 'constructs';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import type { AlarmOptions } from './options';

/**
 * Fires when the metric reaches the threshold in `times` of the last `within` periods.
 *
 * @internal
 */
export interface AlarmRule {
  /** The construct id, and the heading in the runbook. */
  readonly name: string;
  readonly meaning: string;
  readonly metric: cloudwatch.IMetric;
  readonly threshold?: number;
  readonly times?: number;
  readonly within?: number;
}

/**
 * A child of `scope` that one call of a method fills.
 *
 * @internal
 */
export function once(scope: Construct, id: string, method: string): Construct {
  if (scope.node.tryFindChild(id)) fail(scope, `${method}() was called twice. Call it once, and keep what it returns.`);
  return new Construct(scope, id);
}

/** @internal */
export function createAlarms(
  scope: Construct,
  group: Group,
  rules: AlarmRule[],
  options: AlarmOptions,
): cloudwatch.Alarm[] {
  const { actions = [], okActions = [], runbookUrl = 'cdk-scale-in/docs/runbook.md' } = options;
  const parent = once(scope, 'Alarms', 'addAlarms');
  return rules.map(({ name, meaning, metric, threshold = 1, times = 1, within = times }) => {
    const alarm = new cloudwatch.Alarm(parent, name, {
      alarmDescription: `Group ${group.name}: ${meaning} Runbook: ${runbookUrl}#${name.toLowerCase()}`,
      metric,
      threshold,
      comparisonOperator: cloudwatch.ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      datapointsToAlarm: times,
      evaluationPeriods: within,
      // Nothing is emitted while the group is at rest.
      treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING,
    });
    group.shareCondition(alarm);
    alarm.addAlarmAction(...actions);
    alarm.addOkAction(...okActions);
    return alarm;
  });
}
