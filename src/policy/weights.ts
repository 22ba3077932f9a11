import type { PolicySettings } from '../core/policy-settings';
import type { Rendered } from '../private/cfn';

/**
 * The weights that a group's entry in the template declares.
 *
 * @internal
 */
export function weightsIn({ Properties: { MixedInstancesPolicy: mixed, DesiredCapacityType: unit = 'units' } }: Rendered): PolicySettings['weights'] {
  if (unit !== 'units') return 'live';
  if (!JSON.stringify(mixed ?? {}).includes('"WeightedCapacity"')) return undefined;

  const overrides: Rendered = mixed.LaunchTemplate?.Overrides;
  const isLiteral = ({ InstanceType, WeightedCapacity }: Rendered) => typeof InstanceType === 'string' && Number(WeightedCapacity) > 0;
  if (!Array.isArray(overrides) || !overrides.every(isLiteral)) return 'live';
  return Object.fromEntries(overrides.map(({ InstanceType, WeightedCapacity }) => [InstanceType, Number(WeightedCapacity)]));
}
