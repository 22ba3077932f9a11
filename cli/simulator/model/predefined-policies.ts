/** Auto Scaling's predefined termination policies. Each orders the instances of the zones that are to be cut. */
import { SPOT } from '../../../src/core/request';
import { HOUR } from '../time';
import type { Instance, LaunchSource } from './instance';

/** What the group would launch now. */
export interface LaunchSettings {
  source: LaunchSource;
  /** Instance types, highest priority first. */
  onDemandOrder: readonly string[];
  /** Instance types, cheapest or deepest Spot pool first. */
  spotOrder: readonly string[];
  readonly spotInstancePools: number;
}

/** Lower goes first. */
type Criterion = (instance: Instance, group: LaunchSettings, now: number) => number;

const offStrategy: Criterion = ({ market, type }, group) =>
  market === SPOT
    ? -Number(group.spotOrder.indexOf(type) >= group.spotInstancePools)
    : -group.onDemandOrder.indexOf(type);

const oldTemplate: Criterion = ({ source }, { source: current }) => {
  if (current.template === undefined) return source.template === undefined ? 1 : 0;
  return source.template === current.template ? source.revision : -1;
};

const oldConfiguration: Criterion = ({ source }, { source: current }) =>
  source.template === undefined && source !== current ? source.revision : Infinity;

const outdated: Criterion = (instance, group, now) => {
  if (group.source.template === undefined) return instance.source.revision;
  return instance.source.template === undefined ? -2 : oldTemplate(instance, group, now);
};

const nextBillingHour: Criterion = ({ launchedAt }, _group, now) =>
  launchedAt + (Math.floor((now - launchedAt) / HOUR) + 1) * HOUR;

const CRITERIA = {
  Default: [offStrategy, outdated, nextBillingHour],
  AllocationStrategy: [offStrategy],
  OldestLaunchTemplate: [oldTemplate],
  OldestLaunchConfiguration: [oldConfiguration],
  ClosestToNextInstanceHour: [nextBillingHour],
  NewestInstance: [({ launchedAt }) => -launchedAt],
  OldestInstance: [({ launchedAt }) => launchedAt],
} satisfies Record<string, Criterion[]>;

export type PredefinedPolicy = keyof typeof CRITERIA;
export const PREDEFINED_POLICIES = Object.keys(CRITERIA) as PredefinedPolicy[];

/** Each policy breaks the ties of the one before it; `Default`, and then chance, break the rest. */
export function terminationOrder(
  policies: readonly PredefinedPolicy[],
  group: LaunchSettings,
  now: number,
): (a: Instance, b: Instance) => number {
  const listed = new Set<Criterion>([...policies, 'Default' as const].flatMap((policy) => CRITERIA[policy]));
  // With one instance type it can tell no two apart, and it is the slowest.
  if (group.onDemandOrder.length === 1) listed.delete(offStrategy);
  const criteria = [...listed];
  return (a, b) => {
    for (const criterion of criteria) {
      const first = criterion(a, group, now);
      const second = criterion(b, group, now);
      if (first !== second) return first < second ? -1 : 1;
    }
    return a.luck - b.luck;
  };
}
