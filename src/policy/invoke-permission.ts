import { Stack, Token } from 'aws-cdk-lib';
import { CfnPermission } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { fromRendered, render, type Rendered } from '../private/cfn';
import { atSynth, fail } from '../private/errors';
import type { Group } from '../private/group';
import { defaultServiceLinkedRoleArn, ensureServiceLinkedRole } from '../private/provider';
import type { CustomTerminationPolicyProps } from './props';

const ROLE_ARN = /^arn:[\w-]+:iam::\d{12}:role\/aws-service-role\/autoscaling\.amazonaws\.com\/AWSServiceRoleForAutoScaling(_[\w+=,.@-]+)?$/;

const roleIn = ({ Properties }: Rendered): Rendered => Properties.ServiceLinkedRoleARN;

/** A template may choose between a role of its own and none. */
function orElse(role: Rendered, fallback: Rendered): Rendered {
  if (role === undefined || role.Ref === 'AWS::NoValue') return fallback;
  if (!role['Fn::If']) return role;
  const [condition, ...branches] = role['Fn::If'];
  return { 'Fn::If': [condition, ...branches.map((branch: Rendered) => orElse(branch, fallback))] };
}

/**
 * Lets the group's service-linked role invoke exactly the alias or version that the group lists.
 *
 * @internal
 */
export function invokePermission(
  scope: Construct,
  group: Group,
  policyArn: string,
  props: CustomTerminationPolicyProps,
): CfnPermission {
  const stack = Stack.of(scope);
  const { serviceLinkedRoleArn: given, attach = true } = props;
  if (given !== undefined && !Token.isUnresolved(given) && !ROLE_ARN.test(given)) {
    fail(
      scope,
      `serviceLinkedRoleArn is "${given}", but must look like arn:PARTITION:iam::ACCOUNT:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling_SUFFIX.`,
    );
  }
  if (given !== undefined && attach) {
    group.resource!.serviceLinkedRoleArn ??= given;
    atSynth(scope, () => {
      const [ours, its] = [stack.resolve(given), roleIn(group.rendered())];
      const differs = typeof ours === 'string' && typeof its === 'string' && ours !== its;
      return differs
        ? [`serviceLinkedRoleArn is ${ours}, but ${group.path} calls as ${its}. Leave serviceLinkedRoleArn out.`]
        : [];
    });
  }

  // A role from another stack's template would have to be exported, which only a token can ask for.
  const isLocal = group.resource?.stack === stack;
  const named = given ?? group.resource?.serviceLinkedRoleArn;
  const defaultRole = defaultServiceLinkedRoleArn(scope);
  // Most groups name no role, and only a fresh rendering may be copied.
  const groupsRole = Token.asString(fromRendered(defaultRole, () =>
    orElse(roleIn(group.rendered()) && roleIn(render(group.resource!)), defaultRole)));
  const permission = new CfnPermission(scope, 'Permission', {
    action: 'lambda:InvokeFunction',
    functionName: policyArn,
    principal: given ?? (isLocal ? groupsRole : (named ?? defaultRole)),
  });

  const mayUseDefault = /AWSServiceRoleForAutoScaling"/.test(JSON.stringify(orElse(stack.resolve(named), defaultRole)));
  if (mayUseDefault && props.ensureServiceLinkedRole !== false)
    permission.node.addDependency(ensureServiceLinkedRole(scope));
  return permission;
}
