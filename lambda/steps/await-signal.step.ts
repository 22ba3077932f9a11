import { describeSignal, type Fact } from '../../src/core/signal-settings';
import { METRIC_PERIODS_NEEDED, type AwaitSignalStepSettings } from '../../src/core/step-settings';
import { readSignal } from '../signals';
import { Store } from '../signals/reader';
import { STALLED_AFTER_MS } from './patience';
import type { Step } from './step';

interface State {
  /** Since when the signal has had no value, in milliseconds since the epoch. */
  readonly missingSince?: number;
}

export const step: Step<AwaitSignalStepSettings, State> = async ({ signal, atMost }, state, context) => {
  const { action, instance, now, startedAt, send, abortSignal } = context;
  const name = describeSignal(signal);
  let fact = 'unavailable' as Fact;
  let failure: unknown;
  await readSignal(
    signal,
    { ids: [action.instanceId], protects: true, put: (_id, value) => void (fact = value), skip: () => {} },
    {
      groupName: action.groupName,
      now,
      since: startedAt,
      addressOf: () => instance?.privateAddress,
      send,
      abortSignal,
      call: new Store(),
      warm: new Store(),
      failed: (error) => void (failure ??= error),
    },
  );

  if (fact === 'unavailable') throw failure ?? new Error(`${name} could not be read`);
  if (fact !== 'missing' && fact <= atMost) return { status: 'done', detail: `${name} is ${fact}` };

  const period = 'period' in signal ? signal.period : undefined;
  const retryAfter = Math.min(period ?? 10, 60);
  if (fact !== 'missing') return { status: 'waiting', detail: `${name} is ${fact}, above ${atMost}`, retryAfter };

  // No value does not mean no work. But a misspelt name would never have one, so somebody has to hear of it.
  const missingSince = state?.missingSince ?? now;
  return {
    status: 'waiting',
    detail: `${name} has no value${failure ? `: ${(failure as Error).message}` : ''}`,
    state: { missingSince },
    retryAfter,
    stalled: now >= missingSince + Math.max(STALLED_AFTER_MS, METRIC_PERIODS_NEEDED * (period ?? 0) * 1000),
  };
};
