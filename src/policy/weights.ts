import type { PolicySettings } from '../core/policy-settings';
import type { Rendered } from '../private/cfn';
import type { Group } from '../private/group';

/**
 * The weights that the group declares. Call it at synthesis.
 *
 * @internal
 */
export function weightsOf(group: Group): PolicySettings['weights'] {
  if (!group.resource) return 'live';
  const { MixedInstancesPolicy: mixed, DesiredCapacityType: unit = 'units' } = group.rendered().Properties;
  if (unit !== 'units') return 'live';
  if (!JSON.stringify(mixed ?? {}).includes('"WeightedCapacity"')) return undefined;

  const overrides: Rendered = mixed.LaunchTemplate?.Overrides;
  const isLiteral = ({ InstanceType, WeightedCapacity }: Rendered) => typeof InstanceType === 'string' && Number(WeightedCapacity) > 0;
  if (!Array.isArray(overrides) || !overrides.every(isLiteral)) return 'live';
  return Object.fromEntries(overrides.map(({ InstanceType, WeightedCapacity }) => [InstanceType, Number(WeightedCapacity)]));
}
