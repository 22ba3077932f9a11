/** Whether anything asks the group to shrink, and if not, why not. */
import { DescribeInstanceRefreshesCommand, type InstanceRefresh } from '@aws-sdk/client-auto-scaling';
import { capacityOf } from '../aws/group';
import type { PolicyState } from '../checks/scaling';
import type { Subject } from '../checks/subject';
import { isCliError } from '../errors';
import { duration } from '../terminal';

export interface Demand {
  /** Stable, for scripts. */
  readonly code: string;
  /** Why Auto Scaling is terminating instances now. Absent if it is not. */
  readonly cause?: string;
  /** If there is a cause, a clause that gives it. If there is none, a clause that says why. */
  readonly text: string;
  /** It is a refresh that replaces instances with scale-in protection too. */
  readonly ignoresProtection?: boolean;
  /** A clause about the next schedule that would shrink the group. */
  readonly schedule?: string;
  /** One line for each scaling policy, and for whatever else bears on the capacity. */
  readonly details: readonly string[];
  readonly errors: readonly string[];
}

type Answer = Pick<Demand, 'code' | 'cause' | 'text' | 'ignoresProtection'>;

const REPLACING = ['Pending', 'InProgress', 'RollbackInProgress'];

/** Only one refresh runs at a time, and AWS lists the newest first. */
async function newestRefresh({ session, group }: Subject): Promise<InstanceRefresh | undefined> {
  const command = new DescribeInstanceRefreshesCommand({ AutoScalingGroupName: group.name, MaxRecords: 1 });
  return (await session.autoScaling.send(command)).InstanceRefreshes?.[0];
}

function whoAsks(subject: Subject, refresh: InstanceRefresh | undefined): Answer | undefined {
  const { name, surplus } = subject.group;
  // A refresh that launches before it terminates is itself the reason for a surplus.
  const isOwnSurplus = (refresh?.Preferences?.MaxHealthyPercentage ?? 100) > 100;
  if (refresh && REPLACING.includes(refresh.Status!) && (surplus === 0 || isOwnSurplus)) {
    const suspended = ['InstanceRefresh', 'Launch'].find((process) => subject.isSuspended(process));
    if (suspended) return { code: 'process-suspended', text: `its instance refresh replaces nothing while the ${suspended} process is suspended` };
    const text = `${name} is ${refresh.PercentageComplete ?? 0}% through an instance refresh`;
    const ignoresProtection = refresh.Preferences?.ScaleInProtectedInstances === 'Refresh';
    return { code: 'refresh', cause: 'INSTANCE_REFRESH', text, ignoresProtection };
  }
  if (surplus === 0) return undefined;
  return { code: 'above-desired', cause: 'SCALE_IN', text: `${name} is ${surplus} above its desired capacity` };
}

/** For a group that is above its minimum size. */
function whyPoliciesDoNot(subject: Subject, policies: readonly PolicyState[] | undefined): Answer {
  if (!policies) return { code: 'unknown', text: 'its scaling policies could not be read' };
  const listed = (some: readonly PolicyState[]) => some.map(({ text }) => text).join(', and ');
  if (policies.length === 0) return { code: 'no-scaling-policy', text: 'it has no scaling policy to lower its desired capacity' };
  const inward = policies.filter(({ code }) => code !== 'scale-in-disabled');
  if (inward.length === 0) return { code: 'scale-in-disabled', text: listed(policies) };
  if (subject.isSuspended('AlarmNotification')) {
    return { code: 'process-suspended', text: 'the AlarmNotification process is suspended, so no scaling policy runs' };
  }

  const firing = inward.filter(({ code }) => code === 'alarm-firing');
  const silent = inward.filter(({ code }) => code !== 'alarm-firing');
  const [broken] = silent.filter(({ code }) => code !== 'alarm-quiet');
  if (firing.length === 0) return { code: (broken ?? silent[0]).code, text: listed(silent) };
  const laggards = silent.filter(({ tracksTarget }) => tracksTarget);
  if (laggards.length > 0 && firing.every(({ tracksTarget }) => tracksTarget)) {
    const text = `target tracking scales in only when all of its policies are ready to, and ${listed(laggards)}`;
    return { code: laggards[0].code, text };
  }
  if (policies.some(({ isScalingOut }) => isScalingOut)) {
    return { code: 'scaling-out', text: `${listed(firing)}, but another alarm asks it to scale out, and that wins` };
  }
  return {
    code: 'not-lowered-yet',
    text: `${listed(firing)}, but has not lowered the desired capacity. A policy waits for warm-ups and cooldowns, and target tracking keeps an instance whose loss would put the metric above its target`,
  };
}

function whyNobodyAsks(subject: Subject, policies: readonly PolicyState[] | undefined): Answer {
  const { DesiredCapacity, MinSize } = subject.group.described;
  const { code, text } = DesiredCapacity === MinSize
    ? { code: 'at-minimum', text: `it is at its minimum size, ${MinSize}` }
    : whyPoliciesDoNot(subject, policies);
  const isAbove = capacityOf(subject.group.inService) > DesiredCapacity!;
  return { code, text: isAbove ? `it is above its desired capacity by less than any instance weighs, and ${text}` : text };
}

async function nextLowering(subject: Subject): Promise<string | undefined> {
  const desired = subject.group.described.DesiredCapacity!;
  const isAtMinimum = desired === subject.group.described.MinSize;
  for (const action of await subject.schedules()) {
    const minimum = isAtMinimum ? action.MinSize : undefined;
    const sizes = { 'desired capacity': action.DesiredCapacity, maximum: action.MaxSize, minimum };
    const [what, size] = Object.entries(sizes).find(([, value = Infinity]) => value < desired) ?? [];
    if (!what) continue;
    const due = Number(action.StartTime) - subject.now;
    const when = due > 0 ? `in ${duration(due)}` : `at "${action.Recurrence}" (${action.TimeZone ?? 'UTC'})`;
    const unless = subject.isSuspended('ScheduledActions') ? ', but the ScheduledActions process is suspended' : '';
    return `the schedule ${action.ScheduledActionName} is to lower its ${what} to ${size} ${when}${unless}`;
  }
  return undefined;
}

/** The two promises come apart because the rules need only to know who asks, and need not wait for the rest. */
export function readDemand(subject: Subject): { asker: Promise<Answer | undefined>; demand: Promise<Demand> } {
  const errors: string[] = [];
  const tolerating = <Value>(read: Promise<Value>) => read.catch((error) => {
    if (!isCliError(error)) throw error;
    return void errors.push(error.message);
  });
  const refreshRead = tolerating(newestRefresh(subject));
  const reads = Promise.all([refreshRead, tolerating(subject.scalingPolicies()), tolerating(nextLowering(subject))]);

  const demand = reads.then(([refresh, policies, schedule]): Demand => {
    const lifetime = subject.group.described.MaxInstanceLifetime;
    const isReported = refresh && refresh.Status !== 'Successful';
    const details = [
      ...(policies ?? []).map(({ text }) => text),
      schedule,
      isReported && `the newest instance refresh is ${refresh.Status}${refresh.StatusReason ? ` (${refresh.StatusReason})` : ''}`,
      lifetime && `instances are replaced at an age of ${duration(lifetime * 1000)}; --cause MAX_INSTANCE_LIFETIME shows the rules for that`,
    ].filter((line) => typeof line === 'string');
    return { ...whoAsks(subject, refresh) ?? whyNobodyAsks(subject, policies), schedule, details, errors };
  });
  return { asker: refreshRead.then((refresh) => whoAsks(subject, refresh)), demand };
}
