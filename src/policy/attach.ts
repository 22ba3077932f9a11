import { Token } from 'aws-cdk-lib';
import { TerminationPolicy, type CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { referencedResource, type Rendered } from '../private/cfn';
import { atSynth, fail, warn } from '../private/errors';
import type { Group } from '../private/group';

const PREDEFINED: string[] = Object.values(TerminationPolicy)
  .filter((policy) => policy !== TerminationPolicy.CUSTOM_LAMBDA_FUNCTION);

const show = (value: Rendered) => (typeof value === 'string' ? value : JSON.stringify(value));

/** What the group lists now; undefined if the whole list is a deploy-time value. */
function listedPolicies({ terminationPolicies, stack }: CfnAutoScalingGroup): string[] | undefined {
  if (!Token.isUnresolved(terminationPolicies)) return terminationPolicies ?? [];
  const resolved: Rendered = stack.resolve(terminationPolicies) ?? [];
  return Array.isArray(resolved) ? resolved.map((entry) => Token.asString(entry)) : undefined;
}

function problemWith(policies: Rendered[]): string | undefined {
  const unknown = policies.find((policy) => typeof policy === 'string' && !PREDEFINED.includes(policy));
  if (unknown !== undefined) return `"${unknown}" is not a predefined policy, and a group can have only one function. Use only ${PREDEFINED.join(', ')}.`;
  if (policies.slice(0, -1).includes(TerminationPolicy.DEFAULT)) return `Default is not last in [${policies.map(show).join(', ')}]. Move it to the end.`;
  return undefined;
}

function fallbacksOf(scope: Construct, group: Group, given: string[] | undefined): string[] {
  const resource = group.resource!;
  const listed = listedPolicies(resource);
  const isFunction = (entry: string) =>
    referencedResource(entry) || /:lambda:|Fn::ImportValue|Fn::GetAtt/.test(show(resource.stack.resolve(entry)));
  const other = listed?.find(isFunction);
  if (other) {
    const name = referencedResource(other)?.node.path ?? show(resource.stack.resolve(other));
    fail(scope, `the group ${group.path} already has a function as a termination policy (${name}), and can have only one. Remove one, or put all rules in one policy.`);
  }
  const fallbacks = given ?? listed;
  if (!fallbacks) {
    fail(scope, `the termination policies of ${group.path} are known only at deploy time. Give fallbackPolicies, which replaces them.`);
  }
  const problem = problemWith(resource.stack.resolve(fallbacks));
  if (problem) fail(scope, `${given ? 'fallbackPolicies' : `the termination policies of ${group.path}`}: ${problem}`);
  return [...new Set(fallbacks)];
}

function warnOfBypasses(scope: Construct, group: Group, { Properties, UpdatePolicy }: Rendered): void {
  if (String(Properties.NewInstancesProtectedFromScaleIn) === 'true') {
    warn(scope, 'allProtected', `${group.path} protects every new instance from scale-in, so the policy will be offered nothing. Turn off newInstancesProtectedFromScaleIn, or an ECS capacity provider's enableManagedTerminationProtection.`);
  }
  const replacesGroup = String(UpdatePolicy?.AutoScalingReplacingUpdate?.WillReplace) === 'true';
  if (UpdatePolicy?.AutoScalingRollingUpdate && !replacesGroup) {
    warn(scope, 'rollingUpdate', `${group.path} has a rolling update, which terminates instances without asking the policy. Use an instance refresh, or add a DrainHook to wait for work.`);
  }
}

/**
 * Puts the function first in the group's termination policies, and checks at synthesis that it is still there.
 *
 * @internal
 */
export function attach(scope: Construct, group: Group, policyArn: string, fallbackPolicies?: string[]): void {
  const resource = group.resource!;
  resource.terminationPolicies = [policyArn, ...fallbacksOf(scope, group, fallbackPolicies)];

  atSynth(scope, () => {
    const rendered = group.rendered();
    warnOfBypasses(scope, group, rendered);
    const policies = rendered.Properties.TerminationPolicies;
    if (!Array.isArray(policies) || show(policies[0]) !== show(resource.stack.resolve(policyArn))) {
      return [`An override or assignment sets the TerminationPolicies of ${group.path} to ${show(policies)}, which erases this policy. Remove it, and use fallbackPolicies.`];
    }
    const problem = problemWith(policies.slice(1));
    return problem ? [`The termination policies of ${group.path}: ${problem}`] : [];
  });
}
