import type { IPolicy, IRole } from 'aws-cdk-lib/aws-iam';
import type { Construct, IDependable } from 'constructs';
import { resourcesIn } from '../private/cfn';
import { awaitable } from './awaitable';

/** A policy, or a role with its policies, as they are in the hook's stack at synthesis. What refers to a group is left out, since that would be a cycle. */
export function iamDependencies(hook: Construct, holder: IRole | IPolicy): IDependable {
  return awaitable(hook, () => resourcesIn(holder));
}
