import { Stack, type CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { render, resourcesIn } from './cfn';
import { atSynth } from './errors';
import type { Group } from './group';

const REFERENCE = /(?:"Ref":"|"Fn::GetAtt":\[?"|\$\{)([A-Za-z0-9]+)/g;

/**
 * Fails at synthesis if `start`, which the group waits for, leads back to the group. CloudFormation would only list the resources.
 * It renders all that `start` needs, so call it only where the user's own resources or values are among them.
 */
export function checkNoCycle(scope: Construct, group: Group, start: CfnResource): void {
  atSynth(scope, () => {
    const stack = Stack.of(scope);
    const byId = new Map(resourcesIn(stack).filter((resource) => resource.stack === stack).map((resource) => [stack.resolve(resource.logicalId), resource]));
    const reached = new Set([start]);
    for (const resource of reached) {
      const { Properties, DependsOn = [] } = render(resource);
      const ids = [...[DependsOn].flat(), ...[...JSON.stringify(Properties).matchAll(REFERENCE)].map(([, id]) => id)];
      for (const needed of ids.flatMap((id) => byId.get(id) ?? [])) {
        if (needed === group.resource) {
          return [`${resource.node.path} refers to the group ${group.path}, which has to wait for it: a dependency cycle. Take the group's name from the event instead, and scope permissions by tag.`];
        }
        reached.add(needed);
      }
    }
    return [];
  });
}
