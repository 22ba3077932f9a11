import type { CfnResource } from 'aws-cdk-lib';
import { CfnWarmPool } from 'aws-cdk-lib/aws-autoscaling';
import type { Group } from '../../private/group';

/**
 * The group's warm pool, if drained instances go back to it and later return to service. Call it at synthesis.
 *
 * @internal
 */
export function reusingWarmPool(group: Group): CfnResource | undefined {
  return group.attached(CfnWarmPool.CFN_RESOURCE_TYPE_NAME)
    .find(({ properties }) => String(properties.InstanceReusePolicy?.ReuseOnScaleIn ?? false) !== 'false')?.resource;
}
