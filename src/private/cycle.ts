import { Token, type CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { atSynth } from './errors';
import type { Group } from './group';
import { chainToGroup } from './group-references';

/** Whether signals or steps hold a deploy-time value, other than the name of our own lease table. */
export function holdsUsersValues(settings: ReadonlyArray<{ readonly kind: string }>): boolean {
  return Token.isUnresolved(JSON.stringify(settings.filter(({ kind }) => !['leases', 'idleTime', 'awaitLeases'].includes(kind))));
}

/**
 * Fails at synthesis if `start`, which the group waits for, leads back to the group. CloudFormation would only list the resources.
 * It renders all that `start` needs, which is slow, so `isSuspect` says whether any of the user's resources or values are among them.
 */
export function checkNoCycle(scope: Construct, group: Group, start: CfnResource, isSuspect = () => true): void {
  atSynth(scope, () => {
    const chain = group.resource && isSuspect() ? chainToGroup(start, group.resource) : undefined;
    if (!chain) return [];
    return [`${chain[chain.length - 2]} refers to the group ${group.path}, which has to wait for it: a dependency cycle. Take the group's name from the event instead, and scope permissions by tag.`];
  });
}
