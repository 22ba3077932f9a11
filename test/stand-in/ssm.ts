/** Systems Manager's Run Command. As in the real one, sending the same command twice runs it twice. */
import { pageOf } from './paging';
import type { Api, StandIn } from './server';
import { AwsError, json } from './wire';

/** Times are milliseconds since the epoch. */
export interface SsmCommand {
  id: string;
  instanceId: string;
  document: string;
  parameters: Record<string, string[]>;
  comment?: string;
  timeoutSeconds?: number;
  sentAt: number;
  cancelledAt?: number;
  result: SsmResult;
}

export interface SsmResult {
  exitStatus?: number;
  output?: string;
  errors?: string;
  /** How long it runs. */
  seconds?: number;
  /** How long the agent is away before it takes the command, which is `InProgress` meanwhile. */
  awaySeconds?: number;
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
const executionTimeoutOf = ({ parameters }: SsmCommand) => Number(parameters.executionTimeout?.[0] ?? 3600);
/** Seconds for which a command can be delivered. */
const lifeOf = (command: SsmCommand) => (command.timeoutSeconds ?? 3600) + executionTimeoutOf(command);

/** When the agent takes the command. Never, if by then it has expired or been cancelled. */
export function deliveredAt(command: SsmCommand): number {
  const { result: { awaySeconds = 0 }, sentAt, cancelledAt = Infinity } = command;
  const at = sentAt + awaySeconds * 1000;
  return awaySeconds < lifeOf(command) && at <= cancelledAt ? at : Infinity;
}

/** As `StatusDetails` has it. */
function statusOf(command: SsmCommand, now: number): string {
  const { result: { exitStatus = 0, seconds = 0, status }, sentAt, cancelledAt } = command;
  if (cancelledAt !== undefined) return 'Cancelled';
  if (status) return status;
  const from = deliveredAt(command);
  if (now < from) return now < sentAt + lifeOf(command) * 1000 ? 'InProgress' : 'DeliveryTimedOut';
  const limit = executionTimeoutOf(command);
  if (now - from < Math.min(seconds, limit) * 1000) return 'InProgress';
  return seconds > limit ? 'ExecutionTimedOut' : exitStatus === 0 ? 'Success' : 'Failed';
}

function progressOf(command: SsmCommand, now: number) {
  const StatusDetails = statusOf(command, now);
  return { CommandId: command.id, Status: StatusDetails.replace(/\w+TimedOut/, 'TimedOut'), StatusDetails };
}

function isVisible({ sentAt }: SsmCommand, { account, now }: StandIn): boolean {
  return now() - sentAt >= account.state(ssmState).lagSeconds * 1000;
}

export const ssm: Api = {
  service: 'ssm',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Rate exceeded'),
  // AWS publishes no figure; this one is a guess on the low side.
  rate: { burst: 10, perSecond: 3 },
  operations: {
    SendCommand: async (input, aws) => {
      const { InstanceIds: [instanceId], DocumentName: document, Parameters: parameters = {} } = input;
      const { Comment: comment, TimeoutSeconds: timeoutSeconds = 3600 } = input;
      const state = aws.account.state(ssmState);
      if (comment?.length > 100) throw invalid('comment must have length less than or equal to 100');
      if (!Number.isInteger(timeoutSeconds) || timeoutSeconds < 30 || timeoutSeconds > 2_592_000) {
        throw invalid('timeoutSeconds must be from 30 to 2592000');
      }
      if (!document.startsWith('AWS-') && !state.documents.has(document)) {
        throw new AwsError('InvalidDocument', `Document ${document} does not exist.`);
      }
      const [limit = '3600'] = parameters.executionTimeout ?? [];
      if (!/^[1-9]\d*$/.test(limit) || Number(limit) > 172_800) {
        throw new AwsError('InvalidParameters', `executionTimeout is ${limit}`);
      }
      if (aws.account.instances.get(instanceId)?.state !== 'running' || !state.hasAgent(instanceId)) {
        throw new AwsError('InvalidInstanceId', 'Instances not in a valid state for account');
      }
      const id = `00000000-0000-4000-8000-${String(state.commands.length + 1).padStart(12, '0')}`;
      const command = { id, instanceId, document, parameters, comment, timeoutSeconds, sentAt: aws.now(), result: {} };
      state.commands.push(command);
      command.result = await state.run(command);
      return { Command: { CommandId: id, DocumentName: document, Comment: comment, Status: 'Pending' } };
    },

    CancelCommand: ({ CommandId }, { account, now }) => {
      const command = account.state(ssmState).commands.find(({ id }) => id === CommandId);
      if (!command) throw new AwsError('InvalidCommandId', '');
      if (['Pending', 'InProgress'].includes(statusOf(command, now()))) command.cancelledAt = now();
    },

    ListCommands: ({ CommandId, InstanceId, Filters = [], MaxResults = 50, NextToken }, aws) => {
      if (MaxResults > 50) throw invalid('maxResults must be at most 50');
      const [{ key = 'InvokedAfter', value = '2000-01-01T00:00:00Z' } = {}] = Filters;
      if (key !== 'InvokedAfter' || !/^[\d-]{10}T[\d:]{8}Z$/.test(value)) throw new AwsError('InvalidFilterKey', key);
      const found = aws.account.state(ssmState).commands
        .filter(({ id, instanceId }) => id === (CommandId ?? id) && instanceId === (InstanceId ?? instanceId))
        .filter((command) => command.sentAt >= Date.parse(value) && isVisible(command, aws));
      const { page, next } = pageOf(found.reverse(), NextToken, MaxResults);
      return {
        Commands: page.map((one) => ({ ...progressOf(one, aws.now()), Comment: one.comment })),
        NextToken: next,
      };
    },

    GetCommandInvocation: ({ CommandId, InstanceId, PluginName }, aws) => {
      const { commands, multiStep } = aws.account.state(ssmState);
      const command = commands.find(({ id, instanceId }) => id === CommandId && instanceId === InstanceId);
      if (!command || !isVisible(command, aws)) throw new AwsError('InvocationDoesNotExist', '');
      if (multiStep.has(command.document) && !PluginName) throw new AwsError('InvalidPluginName', '');
      const progress = progressOf(command, aws.now());
      const { exitStatus = 0, output = '', errors = '' } = command.result;
      return progress.Status === 'Success' || progress.Status === 'Failed'
        ? { ...progress, ResponseCode: exitStatus, StandardOutputContent: output, StandardErrorContent: errors }
        : { ...progress, ResponseCode: -1 };
    },

    DescribeInstanceInformation: ({ Filters: [{ Values: [InstanceId] }] }, { account, now }) => {
      const { commands, hasAgent } = account.state(ssmState);
      const isAway = commands.some(({ instanceId, sentAt, result: { awaySeconds = 0 } }) =>
        instanceId === InstanceId && now() < sentAt + awaySeconds * 1000);
      const PingStatus = isAway ? 'ConnectionLost' : 'Online';
      return { InstanceInformationList: hasAgent(InstanceId) ? [{ InstanceId, PingStatus }] : [] };
    },
  },
};
