import { STACK_TAG, type DetachmentProperties } from '../../src/core/names';
import { describeGroups, falseIfAbsent, setTerminationPolicies } from '../aws/auto-scaling';
import { getTemplate, stackStatus } from '../aws/cloudformation';
import type { Send } from '../aws/light-client';

/** False where only the detachment goes, as when the policy is given `attach: false` or an upgrade rolls back. */
async function isAliasGoing(send: Send, stackId: string, aliasLogicalId: string): Promise<boolean> {
  if (/^(DELETE|ROLLBACK)_/.test(await stackStatus(send, stackId))) return true;
  return !(await getTemplate(send, stackId)).includes(aliasLogicalId);
}

/** Takes the policy, and nothing else, off each group of the stack that still lists it. */
export async function detach(send: Send, stackId: string, properties: DetachmentProperties): Promise<void> {
  const { PolicyArn: policyArn, AliasLogicalId: aliasLogicalId } = properties;
  try {
    const groups = await describeGroups(send, { tags: { [STACK_TAG]: [stackId] } }, false);
    const listing = groups.filter(({ terminationPolicies }) => terminationPolicies.includes(policyArn));
    if (listing.length === 0 || !await isAliasGoing(send, stackId, aliasLogicalId)) return;
    for (const { name, terminationPolicies } of listing) {
      const others = terminationPolicies.filter((policy) => policy !== policyArn);
      await setTerminationPolicies(send, name, others.length > 0 ? others : ['Default']).catch(falseIfAbsent);
    }
  } catch (error) {
    throw new Error(`Could not take ${policyArn} off its group, which cannot scale in once that function is deleted (${error}). Run: aws autoscaling update-auto-scaling-group --auto-scaling-group-name GROUP --termination-policies Default`, { cause: error });
  }
}
