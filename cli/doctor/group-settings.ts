/** What the group's own settings do to scale-in. */
import { capacityOf } from '../aws/group';
import { counted, duration } from '../terminal';
import { fault, note, warning, type Check } from './finding';

const SUSPENSIONS: Record<string, [typeof fault, string]> = {
  Terminate: [fault, 'no instance is terminated'],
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
    yield found === note
      ? note('process-suspended', problem)
      : found('process-suspended', problem, 'Resume it, unless a deployment is under way.', subject.groupCommand('resume-processes', '--scaling-processes', name));
  }
};

export const checkProtection: Check = function* (subject) {
  const { inService, surplus, policyFunction, described: { DesiredCapacity, NewInstancesProtectedFromScaleIn, Tags = [] } } = subject.group;
  const held = inService.filter((instance) => instance.ProtectedFromScaleIn);
  const instances = held.map(({ InstanceId }) => InstanceId!);
  const byEcs = Tags.some(({ Key }) => Key === 'AmazonECSManaged');
  const release = byEcs
    ? ['An ECS capacity provider protects each host that runs a task. Drain a host, or turn off managed termination protection.'] as const
    : ['Lift the protection of those that may go.', subject.groupCommand('set-instance-protection', '--no-protected-from-scale-in', '--instance-ids', 'INSTANCE_ID')] as const;

  if (held.length > 0 && held.length === inService.length) {
    const problem = `Every instance in service is protected from scale-in, so none can go${policyFunction ? ' and the function is offered none' : ''}.`;
    yield { ...(byEcs && surplus <= 0 ? warning : fault)('all-protected', problem, release[0], release[1]), instances };
  } else if (capacityOf(held) > DesiredCapacity!) {
    const problem = `Scale-in protection holds ${counted(held.length, 'instance')}, more than the desired capacity of ${DesiredCapacity}.`;
    yield { ...warning('too-many-protected', problem, release[0], release[1]), instances };
  }
  if (NewInstancesProtectedFromScaleIn && policyFunction && !byEcs) {
    const command = subject.groupCommand('update-auto-scaling-group', '--no-new-instances-protected-from-scale-in');
    yield warning('new-instances-protected', 'New instances are protected from scale-in, so the function is not offered them.', 'Turn that off.', command);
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

/** AWS records a refusal once, however long it lasts, so the newest activity counts whatever its age. */
export const checkActivities: Check = async function* (subject) {
  const newest = (await subject.activities()).toSorted((a, b) => Number(b.StartTime) - Number(a.StartTime))[0];
  if (newest?.StatusCode !== 'Failed' && newest?.StatusCode !== 'Cancelled') return;
  const { StatusCode, StartTime, Description, StatusMessage } = newest;
  const age = subject.now - Number(StartTime);
  const found = subject.group.surplus === 0 && age > 3_600_000 ? note : warning;
  yield found('activity-failed', `The last activity, ${duration(age)} ago, is ${StatusCode}: ${StatusMessage ?? Description}`);
};
