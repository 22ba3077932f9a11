import { GROUP, groupArn, type Instance } from './account';

export interface Asked {
  zone: string;
  market?: string;
  capacity: number;
}

/** A policy request in AWS's documented form. A number asks that much of the first candidate's pool. */
export function policyRequest(offered: Instance[], asked: Asked[] | number, cause = 'SCALE_IN') {
  const rows = typeof asked === 'number' ? [{ ...offered[0], capacity: asked }] : asked;
  const group = offered[0]?.group ?? GROUP;
  return {
    AutoScalingGroupARN: groupArn(group),
    AutoScalingGroupName: group,
    CapacityToTerminate: rows.map(({ zone, market = 'on-demand', capacity }) => ({
      AvailabilityZone: zone,
      Capacity: capacity,
      InstanceMarketOption: market,
    })),
    Instances: offered.map(({ id, zone, type, market }) => ({
      AvailabilityZone: zone,
      InstanceId: id,
      InstanceType: type,
      InstanceMarketOption: market,
    })),
    Cause: cause,
  };
}
