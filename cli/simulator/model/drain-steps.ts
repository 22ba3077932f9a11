/** The steps of a drain hook, acting on the model. `awaitLeases` is the handler's own logic; the others keep their timing and leave out their AWS calls. */
import { awaitLeases, type Doubt } from '../../../lambda/leases/drain';
import type { RunStep, StepOutcome } from '../../../lambda/steps/step';
import { LEASE_SECONDS } from '../../../src/core/lease-item';
import { SECOND } from '../time';
import type { Instance } from './instance';
import type { DrainSettings } from './scenario';
import type { Signals } from './signals';
import type { Workload } from './workload';

const until = (isDone: boolean, retryAfter?: number): StepOutcome<undefined> => (isDone ? { status: 'done' } : { status: 'waiting', detail: '', retryAfter });

export function stepsOn(instance: Instance, { steps, stepTimes }: DrainSettings, signals: Signals, workload: Workload): RunStep {
  return async (step, state, context) => {
    const { now, startedAt } = context;
    switch (step.kind) {
      case 'awaitLeases':
        return awaitLeases(async () => {
          workload.cordon(instance);
          return { leases: [...instance.runs].map(({ job }) => ({ name: `job-${job}`, until: now / SECOND + LEASE_SECONDS })) };
        }, state as Doubt | undefined, context);
      case 'drainEcs':
        workload.cordon(instance);
        return until(instance.runs.size === 0);
      case 'awaitSignal': {
        const fact = signals.reader(step.signal)(instance);
        return until(typeof fact === 'number' && fact <= step.atMost, step.signal.kind === 'metric' ? Math.min(step.signal.period, 60) : 10);
      }
      default: {
        const left = startedAt + stepTimes[steps.indexOf(step)] - now;
        return until(left <= 0, left / SECOND);
      }
    }
  };
}
