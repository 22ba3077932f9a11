import { configFromEnvironment } from '../aws/environment';
import { lightClient, type Send } from '../aws/light-client';
import { connected, type Connect } from '../steps/connect';
import type { WriteLine } from './log';

/** What a hook's functions get from Lambda. Tests supply their own, to run many executions in one process. */
export interface Runtime {
  /** Milliseconds since the epoch. */
  now(): number;
  /** It retries throttled calls. */
  readonly send: Send;
  /** Its client does not. */
  readonly connect: Connect;
  readonly write: WriteLine;
}

/** A call that hung would otherwise take the whole invocation with it. */
const CALL_TIMEOUT_MS = 10_000;

/** For callers that come in crowds, where a quick retry of a throttled call would only add to the load. */
export function sendOnce({ connect }: Runtime): Send {
  return (call) => connect((send) => send(call), CALL_TIMEOUT_MS);
}

export const lambdaRuntime: Runtime = {
  now: () => Date.now(),
  send: (call) => lightClient(configFromEnvironment(), AbortSignal.timeout(CALL_TIMEOUT_MS))(call),
  connect: connected,
  // Lambda puts a prefix on what goes through the console.
  write: (line) => void process.stdout.write(`${JSON.stringify(line)}\n`),
};
