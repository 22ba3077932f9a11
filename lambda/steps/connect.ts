import { setMaxListeners } from 'node:events';
import { configFromEnvironment } from '../aws/environment';
import { lightClient, type Send } from '../aws/light-client';

/** A reply that never comes has to end as an error of the step, while the handler still has time for a heartbeat. */
export const LOOK_TIMEOUT_MS = 20_000;

/** Gives `look` a client whose calls end with it, or when its time is up. */
export async function connected<Result>(look: (send: Send, abortSignal: AbortSignal) => Promise<Result>, timeoutMs = LOOK_TIMEOUT_MS): Promise<Result> {
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const timer = setTimeout(() => over.abort(new Error(`No answer in ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    return await look(lightClient(configFromEnvironment(), over.signal), over.signal);
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}
