/** What changes a group's capacity: scaling policies, their alarms, scheduled actions and instance refreshes. */
import { GROUP, type Account } from './account';
import { AUTO_SCALING } from './auto-scaling';
import { cloudWatch } from './cloudwatch';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError } from './wire';

/** Each entry has its fields as AWS names them, and belongs to `GROUP` unless it says otherwise. */
export const scalingState = () => ({
  policies: [] as any[],
  alarms: [] as any[],
  schedules: [] as any[],
  /** Newest first. */
  refreshes: [] as any[],
});

/** A policy and the alarms that run it. */
export function addScalingPolicy(account: Account, policy: object, ...given: object[]) {
  const alarms: any[] = given.map((alarm) => ({
    MetricName: 'CPUUtilization',
    StateValue: 'OK',
    ActionsEnabled: true,
    Period: 60,
    EvaluationPeriods: 15,
    ...alarm,
  }));
  const added: any = { Enabled: true, Alarms: alarms.map(({ AlarmName }) => ({ AlarmName })), ...policy };
  account.state(scalingState).alarms.push(...alarms);
  account.state(scalingState).policies.push(added);
  return { policy: added, alarms };
}

/** With the alarms that Auto Scaling makes for it: `NAME-high` and, unless scale-in is disabled, `NAME-low`. */
export function addTargetTracking(account: Account, PolicyName: string, DisableScaleIn = false) {
  const {
    policy,
    alarms: [high, low],
  } = addScalingPolicy(
    account,
    {
      PolicyName,
      PolicyType: 'TargetTrackingScaling',
      TargetTrackingConfiguration: { TargetValue: 50, DisableScaleIn },
    },
    {
      AlarmName: `${PolicyName}-high`,
      ComparisonOperator: 'GreaterThanThreshold',
      Threshold: 50,
      EvaluationPeriods: 3,
    },
    ...(DisableScaleIn
      ? []
      : [{ AlarmName: `${PolicyName}-low`, ComparisonOperator: 'LessThanThreshold', Threshold: 35 }]),
  );
  return { policy, high, low };
}

function paged(field: string, items: any[], { MaxRecords = 50, NextToken }: any) {
  if (Number(MaxRecords) > 100) {
    throw new AwsError('ValidationError', `MaxRecords is ${MaxRecords}, which exceeds the maximum of 100`);
  }
  const { page, next } = pageOf(items, NextToken, Number(MaxRecords));
  return { [field]: page, NextToken: next };
}

function ofGroup(field: string, list: 'policies' | 'schedules' | 'refreshes'): Api['operations'][string] {
  return (input, { account }) => {
    const name = input.AutoScalingGroupName;
    if (!account.groups.has(name)) throw new AwsError('ValidationError', `Group ${name} not found`);
    const items = account.state(scalingState)[list].map((item) => ({ AutoScalingGroupName: GROUP, ...item }));
    return paged(field, items.filter((item) => item.AutoScalingGroupName === name), input);
  };
}

export const scaling: Api = {
  ...AUTO_SCALING,
  operations: {
    DescribePolicies: ofGroup('ScalingPolicies', 'policies'),
    DescribeScheduledActions: ofGroup('ScheduledUpdateGroupActions', 'schedules'),
    DescribeInstanceRefreshes: ofGroup('InstanceRefreshes', 'refreshes'),
  },
};

export const alarmReads: Api = {
  ...cloudWatch,
  rate: { burst: 9, perSecond: 9 },
  operations: {
    DescribeAlarms: (input, { account }) => {
      const names: string[] | undefined = input.AlarmNames;
      if (names && names.length > 100)
        throw new AwsError('ValidationError', 'AlarmNames must have at most 100 entries.');
      const { alarms } = account.state(scalingState);
      // As in AWS, an empty list of names means every alarm.
      return paged(
        'MetricAlarms',
        alarms.filter(({ AlarmName }) => !names?.length || names.includes(AlarmName)),
        input,
      );
    },
  },
};
