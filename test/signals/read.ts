import { readSignal } from '../../lambda/signals';
import { Store } from '../../lambda/signals/reader';
import { connected } from '../../lambda/steps/connect';
import type { Fact, SignalSettings } from '../../src/core/signal-settings';
import type { StandIn } from '../stand-in/server';

/** One call of a source, for tests that need the facts themselves and not only the answer. Each list of ids is a wave. */
export async function readFacts(aws: StandIn, signal: SignalSettings, waves: string[][], warm = new Store(), timeoutMs = 20_000) {
  Object.assign(process.env, aws.env);
  const facts: Record<string, Fact | 'skipped'> = Object.fromEntries(waves.flat().map((id) => [id, 'unavailable']));
  const errors: string[] = [];
  const failed = (error: unknown) => void errors.push(String(error));
  await connected(async (send, abortSignal) => {
    const context = { groupName: 'workers', cause: 'SCALE_IN', now: aws.now(), send, abortSignal, call: new Store(), warm, failed };
    for (const ids of waves) {
      const skip = (skipped: readonly string[]) => skipped.forEach((id) => (facts[id] = 'skipped'));
      await readSignal(signal, { ids, protects: true, put: (id, fact) => (facts[id] = fact), skip }, context).catch(failed);
    }
  }, timeoutMs);
  return { facts, errors };
}
