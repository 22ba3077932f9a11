import { LOGICAL_ID_TAG, STACK_TAG } from '../../src/core/names';
import { isDeletion, stackResource, stackStatus } from '../aws/cloudformation';
import type { Send } from '../aws/light-client';

/** Whether CloudFormation is deleting this very group. */
export async function isBeingDeleted(send: Send, name: string, tags: ReadonlyMap<string, string>): Promise<boolean> {
  const stackId = tags.get(STACK_TAG);
  const logicalId = tags.get(LOGICAL_ID_TAG);
  if (!stackId || !logicalId) return false;

  const status = await stackStatus(send, stackId);
  if (isDeletion(status)) return true;
  if (!status.endsWith('_CLEANUP_IN_PROGRESS')) return false;

  // Every update passes through clean-up, so it counts only if the stack has dropped or replaced the group.
  const resource = await stackResource(send, stackId, logicalId);
  if (!resource || resource.ResourceStatus === 'DELETE_IN_PROGRESS') return true;
  return Boolean(resource.PhysicalResourceId) && resource.PhysicalResourceId !== name;
}
