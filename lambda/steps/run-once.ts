/** Runs a command on the instance once, however often the step is called, and follows it to its end. */
import { LONGEST_COMMAND_SECONDS, POWERSHELL_DOCUMENT, SHELL_DOCUMENT } from '../../src/core/step-settings';
import {
  cancelCommand,
  findCommand,
  isAgentOnline,
  readCommand,
  sendCommand,
  type Command,
} from '../aws/systems-manager';
import { isRefusal, isThrottle } from '../hooks/errors';
import type { Connection, StepContext, StepOutcome } from './step';

type Script = Pick<Command, 'document' | 'documentVersion' | 'parameters'>;
type Context = StepContext & Connection;
type Outcome = StepOutcome<CommandState>;

export interface CommandState {
  /** When the command was sent or, until then, when that was first tried. */
  readonly since?: number;
  /** When a `SendCommand` last ended with no telling whether it had worked. */
  readonly unsureAt?: number;
  readonly commandId?: string;
  /** What the last look at the agent found, while the command was under way. */
  readonly agent?: { readonly at: number; readonly online: boolean };
}

/** An agent that has once been denied sleeps for up to 30 minutes before it connects again. */
const WAIT_FOR_AGENT_SECONDS = 35 * 60;
/** Longer than an agent takes to connect after a boot. */
export const STALLED_AFTER_SECONDS = 8 * 60;
const LOOK_AT_AGENT_EVERY_MS = 240_000;
/** How long a command that was sent may be missing from the list. */
const LISTING_LAG_MS = 30_000;
const CLOCK_SKEW_MS = 60_000;
const BAD_COMMAND = [
  'InvalidDocument',
  'InvalidDocumentVersion',
  'InvalidParameters',
  'UnsupportedPlatformType',
  'MaxDocumentSizeExceeded',
  'ValidationException',
];
export const NO_AGENT = 'the Systems Manager agent is not connected; it has to be running, with a way to the ssm and ssmmessages endpoints';

/** Soon at first, since most commands are short and a Spot warning leaves two minutes. */
export const pause = (secondsWaited: number): number => Math.min(30, 2 + Math.floor(secondsWaited / 10));

/** `SendCommand` takes no idempotency token, so a command is known by this. Running executions rely on its form. */
export const commentOf = ({ runId }: StepContext): string => `cdk-scale-in ${runId} 0`;

/** The step's failure, if `SendCommand` would never accept this command. */
export function rejectionOf(error: unknown, document: string): StepOutcome<never> | undefined {
  const { name, message } = error as Error;
  return BAD_COMMAND.includes(name) ? { status: 'failed', detail: `${document}: ${name}: ${message}` } : undefined;
}

export function runOnce(script: Script, state: CommandState | undefined, context: Context): Promise<Outcome> {
  return state?.commandId ? follow(state.commandId, state, context) : start(script, state ?? {}, context);
}

/** Until it is cancelled, a command that has not been delivered can still reach an instance that serves again. */
export async function cancel(_settings: unknown, state: CommandState | undefined, context: Context): Promise<void> {
  const { commandId, unsureAt } = state ?? {};
  const sent = commandId ?? (unsureAt === undefined ? undefined : await findSent(context));
  if (sent) await cancelCommand(context.send, sent);
  else if (mayBeUnlisted(unsureAt, context)) throw new Error('A command may have been sent, and is not listed yet');
}

const mayBeUnlisted = (unsureAt: number | undefined, { now }: Context) => now < (unsureAt ?? 0) + LISTING_LAG_MS;

function findSent(context: Context): Promise<string | undefined> {
  const { send, action, earliestCallAt } = context;
  return findCommand(send, action.instanceId, commentOf(context), earliestCallAt - CLOCK_SKEW_MS);
}

async function start(script: Script, state: CommandState, context: Context): Promise<Outcome> {
  const { now, send, action } = context;
  const { since = now } = state;
  const waited = (now - since) / 1000;
  const sent = (commandId: string): Outcome =>
    ({ status: 'waiting', detail: `sent command ${commandId}`, state: { since: now, commandId }, retryAfter: 2 });
  const notYet = (detail: string, unsureAt = state.unsureAt): Outcome => {
    const stalled = waited >= STALLED_AFTER_SECONDS;
    return { status: 'waiting', detail, state: { since, unsureAt }, retryAfter: Math.max(5, pause(waited)), stalled };
  };

  // Even a first call looks, since the handler may have died after sending and left no state.
  // In an account that forbids listing, the command is sent anyway unless it is known that it may have been.
  const earlier = await findSent(context).catch((error) => {
    if (!isRefusal(error) || state.unsureAt !== undefined) throw error;
  });
  if (earlier) return sent(earlier);
  if (mayBeUnlisted(state.unsureAt, context)) return notYet('SendCommand failed, and may or may not have sent it');

  try {
    const commandId = await sendCommand(send, action.instanceId, commandOf(script, context));
    if (commandId) return sent(commandId);
    return waited < WAIT_FOR_AGENT_SECONDS ? notYet(NO_AGENT) : { status: 'failed', detail: NO_AGENT };
  } catch (error) {
    const rejection = rejectionOf(error, script.document);
    if (rejection) return rejection;
    if (isRefusal(error) || isThrottle(error)) throw error;
    return notYet(`SendCommand failed: ${(error as Error).message}`, now);
  }
}

function commandOf({ document, documentVersion, parameters }: Script, context: Context): Command {
  const secondsLeft = Math.ceil((context.giveUpAt - context.now) / 1000);
  // These documents would stop a script after an hour, or let it run on when the hook has given up.
  const isTimed = document === SHELL_DOCUMENT || document === POWERSHELL_DOCUMENT;
  const executionTimeout = [String(Math.max(5, Math.min(secondsLeft, LONGEST_COMMAND_SECONDS)))];
  return {
    document,
    documentVersion,
    parameters: { ...isTimed && { executionTimeout }, ...parameters },
    comment: commentOf(context),
    deliverySeconds: Math.min(secondsLeft, WAIT_FOR_AGENT_SECONDS),
  };
}

async function follow(commandId: string, state: CommandState, context: Context): Promise<Outcome> {
  const { now, send, action } = context;
  const { since = now } = state;
  const waited = (now - since) / 1000;
  const { status, failure } = await readCommand(send, action.instanceId, commandId);
  if (status === 'Success') return { status: 'done', detail: `command ${commandId}` };
  if (failure) return { status: 'failed', detail: failure };

  const isUndelivered = status === 'Pending' || status === 'Delayed';
  if (isUndelivered && waited >= WAIT_FOR_AGENT_SECONDS) {
    await cancelCommand(send, commandId);
    return { status: 'failed', detail: `command ${commandId} was not taken: ${NO_AGENT}` };
  }
  // The answer only raises an alarm, so an error need not hold up the step.
  const agent = now - (state.agent?.at ?? since) < LOOK_AT_AGENT_EVERY_MS
    ? state.agent
    : { at: now, online: await isAgentOnline(send, action.instanceId).catch(() => state.agent?.online ?? true) };
  const stalled = (isUndelivered || agent?.online === false) && waited >= STALLED_AFTER_SECONDS;
  const detail = `command ${commandId} is ${status}${stalled ? `, but ${NO_AGENT}` : ''}`;
  return { status: 'waiting', detail, state: { since, commandId, agent }, retryAfter: pause(waited), stalled };
}
