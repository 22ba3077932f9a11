import { setMaxListeners } from 'node:events';
import { isTransientError } from '@smithy/core/retry';
import { configFromEnvironment } from '../aws/environment';
import { lightClient, type Call, type Send } from '../aws/light-client';
import { isThrottle } from '../hooks/errors';

/** A reply that never comes has to end as an error of the step, while the handler still has time for a heartbeat. */
const LOOK_TIMEOUT_MS = 20_000;

/** Gives `look` a client whose calls end with it, or when its time is up. */
export type Connect
  = <Result>(look: (send: Send, abortSignal: AbortSignal) => Promise<Result>, timeoutMs?: number) => Promise<Result>;

/** A call that must not be repeated, because AWS may have acted on it even though it failed. */
export type UnrepeatableCall<Output> = Call<Output> & { readonly unrepeatable: true };

/**
 * A run backs off between turns, where waiting is free, so its client retries no throttled call. It does repeat one
 * that broke on the way, as the first on a connection that has been idle may.
 */
function turnClient(abortSignal: AbortSignal): Send {
  const send = lightClient({ ...configFromEnvironment(), maxAttempts: 1 }, abortSignal);
  return (call) => send(call).catch((error) => {
    if ('unrepeatable' in call || isThrottle(error) || !isTransientError(error)) throw error;
    return send(call);
  });
}

export const connected: Connect = async (look, timeoutMs = LOOK_TIMEOUT_MS) => {
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const timer = setTimeout(() => over.abort(new Error(`No answer in ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    return await look(turnClient(over.signal), over.signal);
  } finally {
    clearTimeout(timer);
    over.abort();
  }
};
