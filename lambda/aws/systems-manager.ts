/** Systems Manager's Run Command, for one instance at a time. */
import { defaultEndpointResolver } from '@aws-sdk/client-ssm/dist-es/endpoint/endpointResolver';
import type { UnrepeatableCall } from '../steps/connect';
import { undefinedIf } from './errors';
import { jsonProtocol } from './json-protocol';
import type { Send } from './light-client';

export interface Command {
  readonly document: string;
  readonly documentVersion?: string;
  readonly parameters: Readonly<Record<string, string[]>>;
  readonly comment: string;
  /** The command can be delivered for this many seconds plus the document's `executionTimeout`. */
  readonly deliverySeconds: number;
}

export interface CommandProgress {
  /** Such as `Pending` or `InProgress`, which a command also is while its agent is away. */
  readonly status: string;
  /** Present once the command has ended other than in success. */
  readonly failure?: string;
  /** Present if the command ran to its own end, and failed. */
  readonly exitStatus?: number;
}

interface Invocation {
  readonly Status?: string;
  readonly StatusDetails?: string;
  readonly ResponseCode?: number;
  readonly StandardErrorContent?: string;
  readonly StandardOutputContent?: string;
}

interface CommandPage {
  readonly Commands?: Array<Invocation & { readonly CommandId: string; readonly Comment?: string }>;
  readonly NextToken?: string;
}

const MAX_OUTPUT = 500;
/** Of 50 commands each, newest first. */
const MOST_PAGES = 4;

const ssm = jsonProtocol({
  signingName: 'ssm',
  target: 'AmazonSSM',
  version: '1.1',
  resolveEndpoint: defaultEndpointResolver,
});

/** Gives the command's id, or nothing if the instance's agent has not registered. */
export async function sendCommand(send: Send, instanceId: string, command: Command): Promise<string | undefined> {
  const call: UnrepeatableCall<{ Command: { CommandId: string } }> = {
    unrepeatable: true,
    ...ssm('SendCommand', {
      InstanceIds: [instanceId],
      DocumentName: command.document,
      DocumentVersion: command.documentVersion,
      Parameters: command.parameters,
      TimeoutSeconds: Math.max(30, command.deliverySeconds),
      Comment: command.comment,
    }),
  };
  return (await send(call).catch(undefinedIf('InvalidInstanceId')))?.Command.CommandId;
}

/** The id of the command with this comment, among those sent to the instance since `after`. */
export async function findCommand(send: Send, instanceId: string, comment: string, after: number) {
  const Filters = [{ key: 'InvokedAfter', value: new Date(after).toISOString().replace(/\.\d+/, '') }];
  let NextToken: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const input = { InstanceId: instanceId, Filters, MaxResults: 50, NextToken };
    const page = await send(ssm<CommandPage>('ListCommands', input)).catch(undefinedIf('InvalidInstanceId'));
    const found = page?.Commands?.find(({ Comment }) => Comment === comment);
    NextToken = page?.NextToken;
    if (found || !NextToken) return found?.CommandId;
  }
  return undefined;
}

async function invocationOf(send: Send, InstanceId: string, CommandId: string): Promise<Invocation | undefined> {
  try {
    return await send(ssm<Invocation>('GetCommandInvocation', { CommandId, InstanceId }));
  } catch (error) {
    const { name } = error as Error;
    // The command is too new to be found.
    if (name === 'InvocationDoesNotExist') return undefined;
    if (name !== 'InvalidPluginName') throw error;
    // A document of several steps has an invocation for each. The command's own status covers them all.
    return (await send(ssm<CommandPage>('ListCommands', { CommandId }))).Commands?.[0];
  }
}

export async function readCommand(send: Send, instanceId: string, commandId: string): Promise<CommandProgress> {
  const invocation = await invocationOf(send, instanceId, commandId) ?? {};
  const { Status: status = 'Pending', StatusDetails = status, ResponseCode = -1 } = invocation;
  if (!['Failed', 'TimedOut', 'Cancelled'].includes(status)) return { status };

  const exitStatus = status === 'Failed' && ResponseCode > 0 ? ResponseCode : undefined;
  const ending = exitStatus === undefined ? `ended as ${StatusDetails}` : `exited with status ${exitStatus}`;
  const output = invocation.StandardErrorContent?.trim() || invocation.StandardOutputContent?.trim() || '';
  return { status, exitStatus, failure: `command ${commandId} ${ending}${output && `: ${output.slice(-MAX_OUTPUT)}`}` };
}

export async function cancelCommand(send: Send, CommandId: string): Promise<void> {
  await send(ssm('CancelCommand', { CommandId })).catch(undefinedIf('InvalidCommandId', 'InvalidInstanceId'));
}

export async function isAgentOnline(send: Send, instanceId: string): Promise<boolean> {
  const { InstanceInformationList = [] } = await send(ssm<{ InstanceInformationList?: Array<{ PingStatus: string }> }>(
    'DescribeInstanceInformation',
    { Filters: [{ Key: 'InstanceIds', Values: [instanceId] }] },
  ));
  return InstanceInformationList.some(({ PingStatus }) => PingStatus === 'Online');
}
