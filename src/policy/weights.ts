import type { PolicySettings } from '../core/policy-settings';
import type { Rendered } from '../private/cfn';

/**
 * The weights that a group's entry in the template declares.
 *
 * @internal
 */
export function weightsIn({ Properties }: Rendered): PolicySettings['weights'] {
  const { MixedInstancesPolicy: mixed, DesiredCapacityType: unit = 'units' } = Properties;
  if (unit !== 'units') return 'live';
  if (!JSON.stringify(mixed ?? {}).includes('"WeightedCapacity"')) return undefined;

  const overrides: Rendered = mixed.LaunchTemplate?.Overrides;
  if (!Array.isArray(overrides)) return 'live';
  const weights = overrides.map(({ InstanceType, WeightedCapacity }) => [InstanceType, Number(WeightedCapacity)]);
  const areLiteral = weights.every(([type, weight]) => typeof type === 'string' && weight > 0);
  return areLiteral ? Object.fromEntries(weights) : 'live';
}
