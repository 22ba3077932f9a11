/** What the group's own settings do to scale-in. */
import { capacityOf } from '../aws/group';
import { counted, duration } from '../terminal';
import { blocker, fault, note, warning, type Check } from './finding';
import type { Subject } from './subject';

const HOUR = 3_600_000;

const SUSPENSIONS: Record<string, [typeof fault, string]> = {
  Terminate: [blocker, 'no instance is terminated'],
  Launch: [fault, 'no instance is launched or replaced'],
  AlarmNotification: [fault, 'alarms do not scale the group'],
  ScheduledActions: [warning, 'schedules do not scale the group'],
  InstanceRefresh: [warning, 'a refresh replaces nothing'],
  HealthCheck: [warning, 'no instance is marked unhealthy'],
  ReplaceUnhealthy: [warning, 'unhealthy instances stay'],
  AddToLoadBalancer: [warning, 'new instances get no traffic'],
  // Many groups that run long jobs suspend this one on purpose.
  AZRebalance: [note, 'uneven zones stay uneven'],
};

export const checkProcesses: Check = function* (subject) {
  for (const { ProcessName: name = '', SuspensionReason: reason } of subject.group.described.SuspendedProcesses ?? []) {
    const [found, effect] = SUSPENSIONS[name] ?? [warning, 'it does not run'];
    const problem = `The ${name} process is suspended, so ${effect}.${reason ? ` AWS says: ${reason}` : ''}`;
    const resume = subject.groupCommand('resume-processes', '--scaling-processes', name);
    yield found === note
      ? note('process-suspended', problem)
      : found('process-suspended', problem, 'Resume it, unless a deployment is under way.', resume);
  }
};

/** The newest activity, if it is a refusal. Auto Scaling records only one, however long the refusal lasts. */
async function lastRefusal(subject: Subject): Promise<{ age: number; text: string } | undefined> {
  const [newest] = (await subject.activities()).toSorted((a, b) => Number(b.StartTime) - Number(a.StartTime));
  if (newest?.StatusCode !== 'Failed' && newest?.StatusCode !== 'Cancelled') return undefined;
  const { StatusCode, StartTime, Description, StatusMessage } = newest;
  return { age: subject.now - Number(StartTime), text: `${StatusCode}: ${StatusMessage ?? Description}` };
}

export const checkProtection: Check = async function* (subject) {
  const { inService, surplus, policyFunction, described } = subject.group;
  const held = inService.filter((instance) => instance.ProtectedFromScaleIn);
  const instances = held.map(({ InstanceId }) => InstanceId!);
  const byEcs = described.Tags?.some(({ Key }) => Key === 'AmazonECSManaged');
  const lift = ['--no-protected-from-scale-in', '--instance-ids', 'INSTANCE_ID'];
  const release: [string, ...string[]] = byEcs
    ? ['An ECS capacity provider protects each host that runs a task. Wait for the tasks, or drain a host.']
    : [
        'Wait for their work to end. Lift the protection only of an instance that you know to be idle:',
        subject.groupCommand('set-instance-protection', ...lift),
      ];

  if (held.length > 0 && held.length === inService.length) {
    const problem = `Every instance in service is protected from scale-in, so none can go${policyFunction ? ' and the function is offered none' : ''}.`;
    // Instances that protect themselves while they work hold a scale-in up for a while, and that is their purpose.
    const isRecent = async () => byEcs || ((await lastRefusal(subject))?.age ?? Infinity) < HOUR;
    const finding = surplus === 0
      ? note('all-protected', problem)
      : (await isRecent() ? warning : fault)('all-protected', problem, ...release);
    yield { ...finding, instances, blocksScaleIn: true };
  } else if (surplus > 0 && capacityOf(held) > described.DesiredCapacity!) {
    const problem = `Scale-in protection holds ${counted(held.length, 'instance')}, more than the desired capacity of ${described.DesiredCapacity}.`;
    yield { ...warning('too-many-protected', problem, ...release), instances };
  }
  if (described.NewInstancesProtectedFromScaleIn && policyFunction && !byEcs) {
    yield warning(
      'new-instances-protected',
      'New instances are protected from scale-in, so the function is not offered them.',
      'Turn that off, unless they lift it themselves.',
      subject.groupCommand('update-auto-scaling-group', '--no-new-instances-protected-from-scale-in'),
    );
  }
};

export const checkCapacity: Check = function* ({ group: { surplus, described: { DesiredCapacity, MinSize } } }) {
  if (surplus > 0) {
    yield note('above-desired', `Capacity in service is ${surplus} above the desired capacity.`);
  } else if (DesiredCapacity === MinSize) {
    yield note('at-minimum', `The desired capacity is the minimum size, ${MinSize}, so the group cannot shrink.`);
  } else {
    yield note('at-desired', 'The group is not above its desired capacity, so it shrinks only when a scaling policy, a schedule or a person lowers that.');
  }
};

export const checkActivities: Check = async function* (subject) {
  const refusal = await lastRefusal(subject);
  if (!refusal) return;
  const found = subject.group.surplus === 0 && refusal.age > HOUR ? note : warning;
  yield found('activity-failed', `The last activity, ${duration(refusal.age)} ago, is ${refusal.text}`);
};
