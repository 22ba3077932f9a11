/** Runs a command on the instance once, however often the step is called, and follows it to its end. */
import {
  GetCommandInvocationCommand,
  ListCommandsCommand,
  paginateListCommands,
  SendCommandCommand,
  SSMClient,
  type SSMServiceException,
} from '@aws-sdk/client-ssm';
import { isThrottlingError } from '@smithy/core/retry';
import { LONGEST_COMMAND_SECONDS, POWERSHELL_DOCUMENT, SHELL_DOCUMENT } from '../../src/core/step-settings';
import { LOOK_TIMEOUT_MS } from './connect';
import type { StepContext, StepOutcome } from './step';

export interface Command {
  readonly document: string;
  readonly documentVersion?: string;
  readonly parameters: Record<string, string[]>;
}

export interface CommandState {
  /** Counts the commands of a step that sends several. */
  readonly round?: number;
  /** When this command was first due, or when it was sent. */
  readonly since?: number;
  /** When a `SendCommand` last ended with no telling whether it had worked. */
  readonly unsureAt?: number;
  readonly commandId?: string;
}

/** `exitStatus` is absent where the command did not run to an end of its own. `final` says that another command would fare no better. */
export type CommandOutcome = StepOutcome<CommandState> & { readonly exitStatus?: number; readonly final?: boolean };

/** How long an instance gets to take a command. */
const DELIVERY_SECONDS = 600;
/** How long a command that was sent may be missing from the list. */
const LISTING_LAG_SECONDS = 30;
const MAX_OUTPUT = 500;
const BAD_COMMAND = ['InvalidDocument', 'InvalidDocumentVersion', 'InvalidParameters', 'UnsupportedPlatformType', 'MaxDocumentSizeExceeded', 'ValidationException'];
const NO_AGENT = 'the Systems Manager agent is not connected; it has to be running, with a way to the ssm and ssmmessages endpoints';

const reader = new SSMClient({});
/** `SendCommand` takes no idempotency token, so the SDK's own retries could run a command twice. */
const sender = new SSMClient({ maxAttempts: 1 });

const statusOf = (error: unknown) => (error as SSMServiceException).$metadata?.httpStatusCode ?? 0;
const isRefusal = (error: unknown) => statusOf(error) >= 400 && statusOf(error) < 500;
/** Soon at first, since most commands are short and a Spot warning leaves two minutes. */
const pause = (seconds: number) => Math.min(30, 2 + Math.floor(seconds / 10));

async function findSent(InstanceId: string, comment: string, abortSignal: AbortSignal): Promise<string | undefined> {
  for await (const { Commands = [] } of paginateListCommands({ client: reader }, { InstanceId, MaxResults: 50 }, { abortSignal })) {
    const sent = Commands.find(({ Comment }) => Comment === comment);
    if (sent) return sent.CommandId;
  }
  return undefined;
}

async function send(command: Command, state: CommandState, context: StepContext, abortSignal: AbortSignal): Promise<CommandOutcome> {
  const { action: { instanceId }, now, deadline, runId } = context;
  const { round = 0, since = now, unsureAt } = state;
  const Comment = `cdk-scale-in ${runId} ${round}`;
  const sent = (commandId?: string): CommandOutcome => ({ status: 'waiting', detail: `sent command ${commandId}`, state: { round, since: now, commandId }, retryAfter: 2 });
  const later = (detail: string, unsure = unsureAt): CommandOutcome => (now - since >= DELIVERY_SECONDS * 1000
    ? { status: 'failed', detail }
    : { status: 'waiting', detail, state: { round, since, unsureAt: unsure }, retryAfter: 5 });

  // Even a first call looks: the handler may have died after sending, and left no state. Where listing is forbidden, only a known doubt stops the step.
  const earlier = await findSent(instanceId, Comment, abortSignal).catch((error) => {
    if (error.name === 'InvalidInstanceId' || (unsureAt === undefined && isRefusal(error) && !isThrottlingError(error))) return undefined;
    throw error;
  });
  if (earlier) return sent(earlier);
  if (unsureAt !== undefined && now - unsureAt < LISTING_LAG_SECONDS * 1000) return later('SendCommand failed, and may or may not have sent the command');

  const secondsLeft = Math.ceil((deadline - now) / 1000);
  // These documents would stop a script after an hour, or let it run on when the hook has given up.
  const timed = command.document === SHELL_DOCUMENT || command.document === POWERSHELL_DOCUMENT;
  const executionTimeout = [String(Math.max(5, Math.min(secondsLeft, LONGEST_COMMAND_SECONDS)))];
  try {
    const { Command: created } = await sender.send(new SendCommandCommand({
      InstanceIds: [instanceId],
      DocumentName: command.document,
      DocumentVersion: command.documentVersion,
      Parameters: { ...(timed && { executionTimeout }), ...command.parameters },
      TimeoutSeconds: Math.max(30, Math.min(secondsLeft, DELIVERY_SECONDS)),
      Comment,
    }), { abortSignal });
    return sent(created?.CommandId);
  } catch (error) {
    const { name, message } = error as Error;
    if (name === 'InvalidInstanceId') return later(NO_AGENT);
    if (BAD_COMMAND.includes(name)) return { status: 'failed', detail: `${command.document}: ${name}: ${message}`, final: true };
    if (isRefusal(error)) throw error;
    return later(`SendCommand failed: ${message}`, now);
  }
}

interface Progress {
  readonly Status?: string;
  readonly StatusDetails?: string;
  readonly ResponseCode?: number;
  readonly StandardErrorContent?: string;
  readonly StandardOutputContent?: string;
}

/** Absent while the command is too new to be found. */
async function progressOf(CommandId: string | undefined, InstanceId: string, abortSignal: AbortSignal): Promise<Progress | undefined> {
  try {
    return await reader.send(new GetCommandInvocationCommand({ CommandId, InstanceId }), { abortSignal });
  } catch (error) {
    const { name } = error as Error;
    if (name === 'InvocationDoesNotExist') return undefined;
    if (name !== 'InvalidPluginName') throw error;
    // A document of several steps has an invocation for each. The command went to one instance, so its status is that of them all.
    const { Commands = [] } = await reader.send(new ListCommandsCommand({ CommandId }), { abortSignal });
    return Commands[0];
  }
}

async function follow(state: CommandState, { action, now }: StepContext, abortSignal: AbortSignal): Promise<CommandOutcome> {
  const { commandId, since = now } = state;
  const seconds = (now - since) / 1000;
  const invocation = await progressOf(commandId, action.instanceId, abortSignal);
  const { Status = 'Pending', StatusDetails = Status, ResponseCode = -1, StandardErrorContent, StandardOutputContent } = invocation ?? {};

  if (Status === 'Success') return { status: 'done', detail: `command ${commandId}` };
  if (Status === 'Failed' || Status === 'TimedOut' || Status === 'Cancelled') {
    const exitStatus = Status === 'Failed' && ResponseCode > 0 ? ResponseCode : undefined;
    const output = (StandardErrorContent?.trim() || StandardOutputContent?.trim() || '').slice(-MAX_OUTPUT);
    const ending = exitStatus === undefined ? `ended as ${StatusDetails}` : `exited with status ${exitStatus}`;
    return { status: 'failed', detail: `command ${commandId} ${ending}${output && `: ${output}`}`, exitStatus };
  }
  if ((Status === 'Pending' || Status === 'Delayed') && seconds >= DELIVERY_SECONDS) return { status: 'failed', detail: `command ${commandId} was not taken: ${NO_AGENT}` };
  return { status: 'waiting', detail: `command ${commandId} is ${Status}`, state, retryAfter: pause(seconds) };
}

export function runCommand(command: Command, state: CommandState | undefined, context: StepContext): Promise<CommandOutcome> {
  const abortSignal = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  return state?.commandId ? follow(state, context, abortSignal) : send(command, state ?? {}, context, abortSignal);
}
