import { Stack } from 'aws-cdk-lib';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import { Dependable, type Construct, type IDependable } from 'constructs';
import { resourcesIn } from '../private/cfn';
import { chainToGroup } from '../private/group-references';

/** A role and its policies in the hook's stack, as they are at synthesis. A policy that refers to a group is left out, since that would be a cycle. */
export function roleDependencies(hook: Construct, role: IRole): IDependable {
  const dependable = {};
  Dependable.implement(dependable, {
    get dependencyRoots() {
      return resourcesIn(role).filter((resource) => resource.stack === Stack.of(hook) && !chainToGroup(resource));
    },
  });
  return dependable;
}
