/** What the handlers ask CloudFormation. */
import { defaultEndpointResolver } from '@aws-sdk/client-cloudformation/dist-es/endpoint/endpointResolver';
import type { Send } from './light-client';
import { itemsOf, queryProtocol, type XmlList } from './query-protocol';

export interface StackResource {
  readonly PhysicalResourceId?: string;
  readonly ResourceStatus: string;
}

const cloudFormation = queryProtocol({
  signingName: 'cloudformation',
  version: '2010-05-15',
  resolveEndpoint: defaultEndpointResolver,
});

/** Such as `DELETE_IN_PROGRESS`. */
export async function stackStatus(send: Send, StackName: string): Promise<string> {
  type Reply = { Stacks: XmlList<'member', { StackStatus: string }> };
  const { Stacks } = await send(cloudFormation<Reply>('DescribeStacks', { StackName }));
  return itemsOf(Stacks, 'member')[0]?.StackStatus ?? '';
}

/** Whether a stack with this status is being deleted. One that fails to create rolls back, which deletes it too. */
export function isDeletion(status: string): boolean {
  return status === 'DELETE_IN_PROGRESS' || status === 'ROLLBACK_IN_PROGRESS';
}

/** Undefined if the stack has no resource with that logical id. */
export async function stackResource(
  send: Send,
  StackName: string,
  LogicalResourceId: string,
): Promise<StackResource | undefined> {
  type Reply = { StackResourceDetail: StackResource };
  try {
    const reply = await send(cloudFormation<Reply>('DescribeStackResource', { StackName, LogicalResourceId }));
    if (!reply.StackResourceDetail) throw new Error('The reply to DescribeStackResource describes no resource');
    return reply.StackResourceDetail;
  } catch (error) {
    const { name, message } = error as Error;
    if (name === 'ValidationError' && /^Resource .* does not exist/.test(message)) return undefined;
    throw error;
  }
}

/** The template that the stack has now, or is being updated or rolled back to. */
export async function getTemplate(send: Send, StackName: string): Promise<string> {
  return (await send(cloudFormation<{ TemplateBody: string }>('GetTemplate', { StackName }))).TemplateBody;
}
