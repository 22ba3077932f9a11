/** IAM policies of ours, which have to last for as long as an instance of the group does. */
import { Names, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { isCustomized } from './cdk-internals';
import { isSame, resourcesIn } from './cfn';
import { atSynth, warn } from './errors';
import type { Group } from './group';
import { shortHash } from './hash';
import { acknowledge } from './nag';

/**
 * Makes the policy's logical id and name depend on `neededBy`, such as the group's logical id.
 *
 * CloudFormation changes a policy before it deletes what a deployment removed, so a renamed group would drain without
 * its grants. This way the policy is replaced instead, and the old one is deleted after the old group.
 * The name has to change too, or deleting the old policy would take the new one off the role.
 */
export function keepUntilGone(policy: iam.Policy, neededBy: string, name?: string): void {
  const resource = policy.node.defaultChild as iam.CfnPolicy;
  const suffix = shortHash(policy, neededBy);
  const logicalId = Stack.of(policy).getLogicalId(resource);
  resource.overrideLogicalId(`${logicalId.slice(-247)}${suffix}`);
  resource.policyName = `${(name ?? logicalId).slice(-120)}${suffix}`;
}

export interface UsersRoleGrant {
  readonly scope: Construct;
  readonly group: Group;
  /** The policy's id in `scope`. Calls with the same id share a policy. */
  readonly id: string;
  readonly role: iam.IRole;
  /** What fails without the grant, such as "no job will start". */
  readonly otherwise: string;
  /** The role need not be the instances', and so may refer to the group, which then cannot wait for the grant. */
  readonly mayReferToGroup?: boolean;
}

/**
 * What to grant to, so that a role of the user's is allowed something for as long as the group exists.
 *
 * That is a policy of our own. The group can wait for it, whatever the role's other policies refer to and whichever
 * stack the role is in.
 */
export function granteeFor({ scope, group, id, role, otherwise, mayReferToGroup }: UsersRoleGrant): iam.IGrantable {
  if (isCustomized(role)) return role;
  const policy = scope.node.tryFindChild(id) as iam.Policy | undefined ?? createPolicy(scope, group, id);
  role.attachInlinePolicy(policy);
  if (mayReferToGroup) group.order.waitIfPossible(() => resourcesIn(policy));
  else group.dependOn(policy);
  // Only an imported or wrapped role can refuse a policy, and it does so in silence.
  if (iam.Role.isRole(role)) return policy;
  atSynth(scope, () => {
    const stack = Stack.of(scope);
    const attached: unknown[] = stack.resolve((policy.node.defaultChild as iam.CfnPolicy).roles) ?? [];
    if (!attached.some((name) => isSame(stack, name, role.roleName))) {
      const actions = new Set(policy.document.toJSON().Statement.flatMap(({ Action }: { Action: string }) => Action));
      warn(scope, 'instanceRoleImmutable', `The role ${role.node.path} cannot be changed from this app, so ${otherwise} until you allow it ${[...actions].join(', ')}.`);
    }
    return [];
  });
  return policy;
}

function createPolicy(scope: Construct, group: Group, id: string): iam.Policy {
  const policy = new iam.Policy(scope, id);
  // The default name is the logical id, which two stacks that share a role could both have.
  keepUntilGone(policy, group.identity, Names.uniqueResourceName(policy, { maxLength: 120 }));
  acknowledge(policy, 'IAM5', 'Wildcards are for actions that take no resource, for a group that is confined by its tags, and for log files.');
  return policy;
}
