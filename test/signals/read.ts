import { readSignal } from '../../lambda/signals';
import { Store } from '../../lambda/signals/reader';
import type { Fact, SignalSettings } from '../../src/core/signal-settings';
import { ec2State } from '../stand-in/ec2';
import type { StandIn } from '../stand-in/server';

export interface ReadOptions {
  warm?: Store;
  call?: Store;
  exactUpTo?: number;
  /** Ends the call early. */
  controller?: AbortController;
}

/** One call of a reader, for tests that need the facts and not only the answer. Each list of ids is a wave. */
export async function readFacts(aws: StandIn, signal: SignalSettings, waves: string[][], options: ReadOptions = {}) {
  const { warm = new Store(), call = new Store(), exactUpTo, controller = new AbortController() } = options;
  const facts: Record<string, Fact | 'skipped'> = Object.fromEntries(waves.flat().map((id) => [id, 'unavailable']));
  const errors: string[] = [];
  aws.account.state(ec2State).msPerId = 0;
  const failed = (error: unknown) => void errors.push(String(error));
  const about = { groupName: 'workers', cause: 'SCALE_IN', now: aws.now() };
  const context = { ...about, send: aws.connect(), abortSignal: controller.signal, call, warm, failed };
  const put = (id: string, fact: Fact) => (facts[id] = fact);
  const skip = (skipped: readonly string[]) => skipped.forEach((id) => (facts[id] = 'skipped'));
  for (const ids of waves) {
    await readSignal(signal, { ids, protects: exactUpTo !== -Infinity, exactUpTo, put, skip }, context).catch(failed);
  }
  controller.abort();
  return { facts, errors };
}
