import { Stack } from 'aws-cdk-lib';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import type { Construct } from 'constructs';
import type { Group } from '../private/group';
import { shortHash } from '../private/hash';

/**
 * A resource that makes a deployment fail if `WorkLeases` has been renamed or moved while its group has not.
 *
 * That would replace the table under running instances, and the drain hook, which releases its open drains. The
 * guard's logical id follows the construct, but its name comes only from the stack and the group. So the new guard
 * collides with the old one, and CloudFormation shows the name in its error.
 *
 * @internal
 */
export function renameGuard(scope: Construct, group: Group): CfnParameter {
  const advice = 'WorkLeases-was-renamed-or-moved.Restore-its-id-or-rename-the-group-too';
  const guard = new CfnParameter(scope, 'RenameGuard', {
    name: `/cdk-scale-in/${Stack.of(scope).stackName}/${shortHash(scope, group.identity)}/${advice}`,
    type: 'String',
    value: 'Nothing reads this. It stops a deployment that would replace the lease table under running instances.',
  });
  // A guard that outlived its stack would stop the next stack of that name. An override wins over `RemovalPolicies`.
  guard.addOverride('DeletionPolicy', 'Delete');
  guard.addOverride('UpdateReplacePolicy', 'Delete');
  return guard;
}
