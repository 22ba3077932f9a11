import { defaultEndpointResolver } from '@aws-sdk/client-cloudformation/dist-es/endpoint/endpointResolver';
import type { Send } from '../aws/light-client';
import { itemsOf, queryProtocol, type XmlList } from '../aws/query-protocol';
import type { LiveGroup } from './group';

const cloudFormation = queryProtocol({ signingName: 'cloudformation', version: '2010-05-15', resolveEndpoint: defaultEndpointResolver });

/** Whether CloudFormation is deleting this very group. */
export async function isBeingDeleted(send: Send, name: string, { tags }: LiveGroup): Promise<boolean> {
  const StackName = tags.get('aws:cloudformation:stack-id');
  const LogicalResourceId = tags.get('aws:cloudformation:logical-id');
  if (!StackName || !LogicalResourceId) return false;

  const { Stacks } = await send(cloudFormation<{ Stacks: XmlList<'member', { StackStatus: string }> }>('DescribeStacks', { StackName }));
  const status = itemsOf(Stacks, 'member')[0]?.StackStatus ?? '';
  if (status === 'DELETE_IN_PROGRESS' || status === 'ROLLBACK_IN_PROGRESS') return true;
  if (!status.endsWith('_CLEANUP_IN_PROGRESS')) return false;

  // Every update passes through clean-up, so it counts only if the stack has replaced or dropped the group.
  try {
    const { StackResourceDetail: resource } = await send(
      cloudFormation<{ StackResourceDetail: { PhysicalResourceId?: string; ResourceStatus: string } }>('DescribeStackResource', { StackName, LogicalResourceId }),
    );
    return resource.ResourceStatus === 'DELETE_IN_PROGRESS' || (Boolean(resource.PhysicalResourceId) && resource.PhysicalResourceId !== name);
  } catch (error) {
    if ((error as Error).name === 'ValidationError' && /^Resource .* does not exist/.test((error as Error).message)) return true;
    throw error;
  }
}
