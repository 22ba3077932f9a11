import type { CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { atSynth } from './errors';
import type { Group } from './group';
import { chainToGroup } from './group-references';

/**
 * Fails at synthesis if `start`, which the group waits for, leads back to the group. CloudFormation would only list the resources.
 * It renders all that `start` needs, so call it only where the user's own resources or values are among them.
 */
export function checkNoCycle(scope: Construct, group: Group, start: CfnResource): void {
  atSynth(scope, () => {
    const chain = group.resource && chainToGroup(start, group.resource);
    if (!chain) return [];
    return [`${chain[chain.length - 2]} refers to the group ${group.path}, which has to wait for it: a dependency cycle. Take the group's name from the event instead, and scope permissions by tag.`];
  });
}
