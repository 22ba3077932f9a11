import { describeSignal, type Fact } from '../../src/core/signal-settings';
import type { AwaitSignalStepSettings } from '../../src/core/step-settings';
import { readSignal } from '../signals';
import { Store } from '../signals/reader';
import type { Step } from './step';

export const step: Step<AwaitSignalStepSettings> = async ({ signal, atMost }, _state, context) => {
  const { action, now, startedAt, send, abortSignal } = context;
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
      send,
      abortSignal,
      call: new Store(),
      warm: new Store(),
      failed: (error) => void (failure ??= error),
    },
  );

  if (fact === 'unavailable') throw failure ?? new Error(`${name} could not be read`);
  if (fact !== 'missing' && fact <= atMost) return { status: 'done', detail: `${name} is ${fact}` };
  // No value does not mean no work.
  const detail = fact === 'missing' ? `${name} has no value${failure ? `: ${(failure as Error).message}` : ''}` : `${name} is ${fact}, above ${atMost}`;
  return { status: 'waiting', detail, retryAfter: signal.kind === 'metric' ? Math.min(signal.period, 60) : 10 };
};
