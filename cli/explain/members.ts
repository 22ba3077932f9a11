/** The group's members as Auto Scaling sees them, and the request that it would make of them. */
import type { Instance } from '@aws-sdk/client-auto-scaling';
import { Balance } from '../../src/core/balance';
import { eventOf, likelyRequest } from '../../src/core/likely-request';
import { ON_DEMAND, SPOT } from '../../src/core/request';
import type { Fact } from '../../src/core/signal-settings';
import { weightOf, type Group } from '../aws/group';
import type { PolicyRequest } from './saved-request';

/** A member of the group, or a candidate of a saved request. */
export interface Listed {
  readonly id: string;
  readonly zone: string;
  readonly type: string;
  readonly market: string;
  readonly weight: number;
  readonly inService: boolean;
  /** Why Auto Scaling would offer it in no request. */
  readonly barred?: string;
}

function whyBarred(instance: Instance, ignoresProtection: boolean): string | undefined {
  const { LifecycleState, HealthStatus, ProtectedFromScaleIn } = instance;
  if (LifecycleState !== 'InService') return LifecycleState;
  if (HealthStatus?.toLowerCase() !== 'healthy') return 'unhealthy: replaced without asking the policy';
  return ProtectedFromScaleIn && !ignoresProtection ? 'protected from scale-in' : undefined;
}

/** Where EC2 did not tell a purchase option, the commoner one is the best guess. */
export function listMembers(group: Group, spot: ReadonlyMap<string, Fact>, ignoresProtection = false): Listed[] {
  const known = [...spot.values()].filter((fact) => typeof fact === 'number');
  const usual = Math.round(known.filter(Boolean).length / known.length) || 0;
  return (group.described.Instances ?? []).map((instance) => {
    const { InstanceId: id = '', AvailabilityZone: zone = '', InstanceType: type = '' } = instance;
    const fact = spot.get(id);
    const inService = instance.LifecycleState === 'InService';
    const market = (typeof fact === 'number' ? fact : usual) ? SPOT : ON_DEMAND;
    const barred = whyBarred(instance, ignoresProtection);
    return { id, zone, type, market, weight: weightOf(instance), inService, barred };
  });
}

export function requestFor(group: Group, members: readonly Listed[], cause: string, capacity: number): PolicyRequest {
  const distribution = group.described.MixedInstancesPolicy?.InstancesDistribution;
  const balance = Balance.of({
    onDemandBaseCapacity: distribution?.OnDemandBaseCapacity,
    onDemandPercentageAboveBaseCapacity: distribution?.OnDemandPercentageAboveBaseCapacity,
  }, members.filter(({ inService }) => inService));
  const available = members.filter(({ barred }) => !barred);
  const request = likelyRequest({ groupName: group.name, cause, capacity, available, balance });
  return { event: eventOf(request, group.arn), request };
}
