import type { AutoScalingGroupProps } from 'aws-cdk-lib/aws-autoscaling';
import { CustomTerminationPolicy, Protection, WorkLeases, type WorkLeasesProps } from '../../src';
import { stackWithGroup } from '../support/app';

/** A group with leases, and a policy that passes over leased instances. */
export function leasedFleet(props: Partial<WorkLeasesProps> = {}, groupProps: Partial<AutoScalingGroupProps> = {}) {
  const fleet = stackWithGroup(groupProps);
  const { stack, autoScalingGroup } = fleet;
  const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup, ...props });
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.leased(leases)] });
  return { ...fleet, leases };
}
