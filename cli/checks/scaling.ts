/** What could lower the group's desired capacity: its scaling policies, their alarms, and its schedules. */
import {
  paginateDescribePolicies,
  paginateDescribeScheduledActions,
  type ScalingPolicy,
  type ScheduledUpdateGroupAction,
} from '@aws-sdk/client-auto-scaling';
import { CloudWatchClient, paginateDescribeAlarms, type MetricAlarm } from '@aws-sdk/client-cloudwatch';
import { chunks } from '../../src/core/lists';
import { allOf } from '../aws/pages';
import { duration, sentence } from '../terminal';
import { note, warning, type Check } from './finding';
import type { Subject } from './subject';

/** The codes of a policy that is meant to scale in and cannot, with the cure for each. */
const ALARM_FIXES: Record<string, string | undefined> = {
  'alarm-missing': 'Deploy the policy again, or give it an alarm.',
  'alarm-disabled': 'Enable the alarm\'s actions.',
  'alarm-without-data': 'Check the metric. Many have no datapoint while there is no load, and metric math can FILL those with 0.',
};

export interface PolicyState {
  readonly code:
    | 'scale-in-disabled' | 'alarm-missing' | 'alarm-disabled' | 'alarm-without-data' | 'alarm-quiet' | 'alarm-firing';
  /** A clause that says where the policy stands. */
  readonly text: string;
  /** When its alarm entered its state. */
  readonly since?: Date;
  readonly tracksTarget: boolean;
  /** It is asking for more capacity, and that wins over any policy that asks for less. */
  readonly isScalingOut: boolean;
}

const TARGET_TRACKING = 'TargetTrackingScaling';
const NAMES_PER_CALL = 100;
const FIRST_DATA_WITHIN_MS = 30 * 60_000;

const isLow = ({ ComparisonOperator }: MetricAlarm) => Boolean(ComparisonOperator?.startsWith('LessThan'));
const isQuiet = ({ StateValue }: MetricAlarm) => StateValue === 'OK';
const isFiring = ({ StateValue, ActionsEnabled }: MetricAlarm) => StateValue === 'ALARM' && ActionsEnabled !== false;

/** Undefined if the policy can lower the capacity. */
function whyNeverIn(policy: ScalingPolicy, maxSize: number): string | undefined {
  if (policy.Enabled === false) return 'is disabled';
  if (policy.PolicyType === 'PredictiveScaling') return 'is predictive, and only scales out';
  if (policy.PolicyType === TARGET_TRACKING) {
    return policy.TargetTrackingConfiguration?.DisableScaleIn ? 'has DisableScaleIn' : undefined;
  }
  const adjustments = [policy, ...policy.StepAdjustments ?? []].flatMap((step) => step.ScalingAdjustment ?? []);
  const limit = policy.AdjustmentType === 'ExactCapacity' ? maxSize : 0;
  return adjustments.some((adjustment) => adjustment < limit) ? undefined : 'only scales out';
}

/** "CPUUtilization below 35 for 15 min". */
function conditionOf(alarm: MetricAlarm): string {
  const { MetricName = 'its metric', Threshold = 'its band', Period, EvaluationPeriods = 1 } = alarm;
  const lasting = Period ? ` for ${duration(Period * EvaluationPeriods * 1000)}` : '';
  return `${MetricName} ${isLow(alarm) ? 'below' : 'above'} ${Threshold}${lasting}`;
}

function stateOf(policy: ScalingPolicy, alarms: readonly MetricAlarm[], maxSize: number): PolicyState {
  const tracksTarget = policy.PolicyType === TARGET_TRACKING;
  const never = whyNeverIn(policy, maxSize);
  const inward = tracksTarget ? alarms.filter(isLow) : never ? [] : alarms;
  const isScalingOut = policy.Enabled !== false && alarms.some((alarm) => !inward.includes(alarm) && isFiring(alarm));
  const state = (code: PolicyState['code'], text: string) =>
    ({ code, text: `the scaling policy ${policy.PolicyName} ${text}`, tracksTarget, isScalingOut });

  if (never) return state('scale-in-disabled', never);
  const enabled = inward.filter(({ ActionsEnabled }) => ActionsEnabled !== false);
  const alarm = enabled.find(isFiring) ?? enabled.find(isQuiet) ?? enabled[0] ?? inward[0];
  if (!alarm) return state('alarm-missing', 'has no alarm to scale in on');
  const { AlarmName: name, StateUpdatedTimestamp: since } = alarm;
  if (enabled.length === 0) return state('alarm-disabled', `is never run, because the actions of its alarm ${name} are disabled`);
  if (isFiring(alarm)) return state('alarm-firing', `has its alarm ${name} in ALARM`);
  return isQuiet(alarm)
    ? state('alarm-quiet', `waits for ${conditionOf(alarm)} (alarm ${name})`)
    : { ...state('alarm-without-data', `cannot scale in, because its alarm ${name} has no data`), since };
}

export async function readScalingPolicies({ session, group }: Subject): Promise<PolicyState[]> {
  const pages = paginateDescribePolicies({ client: session.autoScaling }, { AutoScalingGroupName: group.name });
  const policies = await allOf(pages, (page) => page.ScalingPolicies);

  const namesOf = ({ Alarms = [] }: ScalingPolicy) => Alarms.map(({ AlarmName }) => AlarmName!);
  const paging = { client: session.client(CloudWatchClient, 'cloudwatch'), pageSize: NAMES_PER_CALL };
  const alarms: MetricAlarm[] = [];
  for (const AlarmNames of chunks([...new Set(policies.flatMap(namesOf))], NAMES_PER_CALL)) {
    alarms.push(...await allOf(paginateDescribeAlarms(paging, { AlarmNames }), (page) => page.MetricAlarms));
  }
  return policies.map((policy) => {
    const own = alarms.filter(({ AlarmName }) => namesOf(policy).includes(AlarmName!));
    return stateOf(policy, own, group.described.MaxSize!);
  });
}

/** Those that are still to come, soonest first. The start time of a recurring one is that of its next run. */
export async function readSchedules({ session, group, now }: Subject): Promise<ScheduledUpdateGroupAction[]> {
  const pages = paginateDescribeScheduledActions({ client: session.autoScaling }, { AutoScalingGroupName: group.name });
  return (await allOf(pages, (page) => page.ScheduledUpdateGroupActions))
    .filter(({ Recurrence, StartTime, EndTime }) => !(Number(Recurrence ? EndTime : StartTime) < now))
    .sort((a, b) => Number(a.StartTime) - Number(b.StartTime));
}

export const checkScaling: Check = async function* (subject) {
  const { MinSize, MaxSize, DesiredCapacity } = subject.group.described;
  const policies = await subject.scalingPolicies();
  for (const { code, text, since } of policies) {
    if (!ALARM_FIXES[code]) continue;
    // A new alarm has no data yet, and a group at its minimum may have no instance to send any.
    const mayLackData = DesiredCapacity === MinSize || subject.now - Number(since) < FIRST_DATA_WITHIN_MS;
    const isExpected = code === 'alarm-without-data' && mayLackData;
    yield isExpected ? note(code, sentence(text)) : warning(code, sentence(text), ALARM_FIXES[code]);
  }

  if (policies.length === 0 || MinSize === MaxSize || policies.some(({ code }) => code !== 'scale-in-disabled')) return;
  if ((await subject.schedules()).some((action) => (action.DesiredCapacity ?? action.MaxSize) !== undefined)) return;
  yield warning(
    'scale-in-disabled',
    `No scaling policy or schedule ever shrinks the group: ${policies.map(({ text }) => text).join('; ')}.`,
    'Let a policy scale in, unless something of your own lowers the capacity.',
  );
};
