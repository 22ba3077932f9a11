import { Stack, type CfnResource } from 'aws-cdk-lib';
import type { IPolicy, IRole } from 'aws-cdk-lib/aws-iam';
import { Dependable, type Construct, type IDependable } from 'constructs';
import { resourcesIn } from '../private/cfn';
import { chainToGroup } from '../private/group-references';

/** CDK drops a policy that no role accepted, as an immutable one does not, but would still name it in `DependsOn`. */
const isInTemplate = (resource: CfnResource) => (resource as unknown as { shouldSynthesize(): boolean }).shouldSynthesize();

/** A policy, or a role with its policies, as they are in the hook's stack at synthesis. What refers to a group is left out, since that would be a cycle. */
export function iamDependencies(hook: Construct, holder: IRole | IPolicy): IDependable {
  const dependable = {};
  Dependable.implement(dependable, {
    get dependencyRoots() {
      return resourcesIn(holder).filter((resource) => resource.stack === Stack.of(hook) && isInTemplate(resource) && !chainToGroup(resource));
    },
  });
  return dependable;
}
