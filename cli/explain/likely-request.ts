import { ON_DEMAND, parseRequest, SPOT } from '../../src/core/request';
import type { Fact } from '../../src/core/signal-settings';
import { weightOf, type Group } from '../aws/group';
import { Balance } from '../simulator/model/balance';
import { offer } from '../simulator/model/selection';
import type { PolicyRequest } from './saved-request';

const MAX_CANDIDATES = 30_000;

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

/** Where EC2 did not tell a purchase option, the commoner one is the best guess. */
export function listMembers({ described }: Group, spot: ReadonlyMap<string, Fact>): Listed[] {
  const known = [...spot.values()].filter((fact) => typeof fact === 'number');
  const usual = Math.round(known.filter(Boolean).length / known.length) || 0;
  return (described.Instances ?? []).map((instance) => {
    const { InstanceId: id = '', AvailabilityZone: zone = '', InstanceType: type = '', LifecycleState, HealthStatus, ProtectedFromScaleIn } = instance;
    const fact = spot.get(id);
    const inService = LifecycleState === 'InService';
    const barred = !inService
      ? LifecycleState
      : HealthStatus?.toLowerCase() !== 'healthy' ? 'unhealthy: replaced without asking the policy' : ProtectedFromScaleIn ? 'protected from scale-in' : undefined;
    return { id, zone, type, market: (typeof fact === 'number' ? fact : usual) ? SPOT : ON_DEMAND, weight: weightOf(instance), inService, barred };
  });
}

/** What Auto Scaling would send by its documented rules: the purchase option that keeps the ratio, then the fullest zones. */
export function likelyRequest(group: Group, members: readonly Listed[], cause: string, capacity: number): PolicyRequest {
  const distribution = group.described.MixedInstancesPolicy?.InstancesDistribution;
  const balance = new Balance({
    onDemandBaseCapacity: distribution?.OnDemandBaseCapacity ?? 0,
    onDemandPercentageAboveBaseCapacity: distribution?.OnDemandPercentageAboveBaseCapacity ?? 100,
  });
  for (const member of members) if (member.inService) balance.add(member, member.weight);
  const { asked, offered } = offer(members.filter(({ barred }) => !barred), capacity, balance, 0);

  const option = (market: string) => (market === SPOT ? 'spot' : 'on-demand');
  const event = {
    AutoScalingGroupARN: group.arn,
    AutoScalingGroupName: group.name,
    CapacityToTerminate: asked.map((ask) => ({ AvailabilityZone: ask.zone, Capacity: ask.capacity, InstanceMarketOption: option(ask.market) })),
    Instances: offered.slice(0, MAX_CANDIDATES)
      .map(({ id, zone, type, market }) => ({ AvailabilityZone: zone, InstanceId: id, InstanceType: type, InstanceMarketOption: option(market) })),
    Cause: cause,
    ...(offered.length > MAX_CANDIDATES && { HasMoreInstances: true }),
  };
  return { event, request: parseRequest(event) };
}
