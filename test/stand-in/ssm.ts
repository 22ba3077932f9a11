/** Systems Manager's Run Command. As in the real one, sending the same command twice runs it twice. */
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, json } from './wire';

export interface SsmCommand {
  id: string;
  instanceId: string;
  document: string;
  parameters: Record<string, string[]>;
  comment?: string;
  /** Milliseconds since the epoch. */
  sentAt: number;
  result: SsmResult;
}

export interface SsmResult {
  exitStatus?: number;
  output?: string;
  errors?: string;
  /** How long it runs. */
  seconds?: number;
  /** In place of what the exit status implies, such as `Pending` or `Cancelled`. */
  status?: string;
}

export const ssmState = () => ({
  commands: [] as SsmCommand[],
  /** Whether an instance's agent has registered. */
  hasAgent: (_instanceId: string): boolean => true,
  /** What a command does on its instance. */
  run: (_command: Omit<SsmCommand, 'result'>): SsmResult | Promise<SsmResult> => ({}),
  /** Documents other than AWS's. */
  documents: new Set<string>(),
  /** Documents of several steps, whose invocations can be read only one step at a time. */
  multiStep: new Set(['AWS-RunPatchBaseline', 'AWS-RunRemoteScript']),
  /** How long reads miss a command that was just sent. */
  lagSeconds: 1,
});

const invalid = (message: string) => new AwsError('ValidationException', message);

function statusOf({ result: { exitStatus = 0, seconds = 0, status }, parameters, sentAt }: SsmCommand, now: number): string {
  const limit = Number(parameters.executionTimeout?.[0] ?? 3600);
  if (status) return status;
  if (now - sentAt < Math.min(seconds, limit) * 1000) return 'InProgress';
  return seconds > limit ? 'TimedOut' : exitStatus === 0 ? 'Success' : 'Failed';
}

export const ssm: Api = {
  service: 'ssm',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Rate exceeded'),
  operations: {
    SendCommand: async ({ InstanceIds: [instanceId], DocumentName: document, Parameters: parameters = {}, Comment: comment, TimeoutSeconds = 3600 }, aws) => {
      const state = aws.account.state(ssmState);
      if (comment?.length > 100) throw invalid('comment must have length less than or equal to 100');
      if (!Number.isInteger(TimeoutSeconds) || TimeoutSeconds < 30 || TimeoutSeconds > 2_592_000) throw invalid('timeoutSeconds must be from 30 to 2592000');
      if (!document.startsWith('AWS-') && !state.documents.has(document)) throw new AwsError('InvalidDocument', `Document ${document} does not exist.`);
      const [limit = '3600'] = parameters.executionTimeout ?? [];
      if (!/^[1-9]\d*$/.test(limit) || Number(limit) > 172_800) throw new AwsError('InvalidParameters', `executionTimeout is ${limit}`);
      if (aws.account.instances.get(instanceId)?.state !== 'running' || !state.hasAgent(instanceId)) {
        throw new AwsError('InvalidInstanceId', 'Instances not in a valid state for account');
      }
      const id = `00000000-0000-4000-8000-${String(state.commands.length + 1).padStart(12, '0')}`;
      const command = { id, instanceId, document, parameters, comment, sentAt: aws.now(), result: {} };
      state.commands.push(command);
      command.result = await state.run(command);
      return { Command: { CommandId: id, DocumentName: document, Comment: comment, Status: 'Pending' } };
    },

    ListCommands: ({ CommandId, InstanceId, MaxResults = 50, NextToken }, aws) => {
      if (MaxResults > 50) throw invalid('maxResults must be at most 50');
      const { commands, lagSeconds } = aws.account.state(ssmState);
      const visible = commands
        .filter(({ id, instanceId }) => id === (CommandId ?? id) && instanceId === (InstanceId ?? instanceId))
        .filter(({ sentAt }) => aws.now() - sentAt >= lagSeconds * 1000);
      const { page, next } = pageOf(visible.reverse(), NextToken, MaxResults);
      return { Commands: page.map((command) => ({ CommandId: command.id, Comment: command.comment, Status: statusOf(command, aws.now()) })), NextToken: next };
    },

    GetCommandInvocation: ({ CommandId, InstanceId, PluginName }, aws) => {
      const { commands, lagSeconds, multiStep } = aws.account.state(ssmState);
      const command = commands.find(({ id, instanceId }) => id === CommandId && instanceId === InstanceId);
      if (!command || aws.now() - command.sentAt < lagSeconds * 1000) throw new AwsError('InvocationDoesNotExist', '');
      if (multiStep.has(command.document) && !PluginName) throw new AwsError('InvalidPluginName', '');
      const Status = statusOf(command, aws.now());
      const { exitStatus = 0, output = '', errors = '' } = command.result;
      return Status === 'Success' || Status === 'Failed'
        ? { CommandId, Status, StatusDetails: Status, ResponseCode: exitStatus, StandardOutputContent: output, StandardErrorContent: errors }
        : { CommandId, Status, StatusDetails: Status === 'TimedOut' ? 'ExecutionTimedOut' : Status, ResponseCode: -1 };
    },
  },
};
