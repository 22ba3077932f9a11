import { CfnScalingPolicy, CfnScheduledAction } from 'aws-cdk-lib/aws-autoscaling';
import type { PolicySettings } from '../core/policy-settings';
import type { Group } from '../private/group';

/**
 * Some new accounts allow a function no more.
 *
 * @internal
 */
export const SMALL_MEMORY_SIZE = 512;
/** Lambda gives CPU in proportion to memory, and a full vCPU from here. */
const FULL_VCPU_MEMORY_SIZE = 1769;
/** The most candidates that a small function's share of a CPU handles in time. */
const SMALL_GROUP = 200;

/** NaN if the app does not tell. */
function largestSize(group: Group): number {
  const mayOutgrow = group.attached(CfnScalingPolicy.CFN_RESOURCE_TYPE_NAME).some(({ properties }) =>
    properties.PredictiveScalingConfiguration?.MaxCapacityBreachBehavior === 'IncreaseMaxCapacity');
  const scheduled = group.attached(CfnScheduledAction.CFN_RESOURCE_TYPE_NAME)
    .map(({ properties }) => properties.MaxSize ?? 0);
  return mayOutgrow ? NaN : Math.max(group.rendered().Properties.MaxSize, ...scheduled);
}

/**
 * In MB. Call it at synthesis.
 *
 * @internal
 */
export function defaultMemorySize(group: Group, { signals }: PolicySettings): number {
  // A handshake with each instance takes more CPU than all the rest.
  const usesTls = signals.some((signal) => 'tls' in signal && signal.tls !== undefined);
  return largestSize(group) <= SMALL_GROUP && !usesTls ? SMALL_MEMORY_SIZE : FULL_VCPU_MEMORY_SIZE;
}
