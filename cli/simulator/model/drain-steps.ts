/**
 * The steps of a drain hook, acting on the model.
 * `awaitLeases` and `wait` are the handler's own logic. The others keep their timing and leave out their AWS calls.
 */
import { awaitLeases } from '../../../lambda/leases/drain';
import type { RunStep, StepOutcome } from '../../../lambda/steps/step';
import { step as wait } from '../../../lambda/steps/wait.step';
import { AGENT_LEASE, LEASE_SECONDS } from '../../../src/core/lease-item';
import type { StepSettings } from '../../../src/core/step-settings';
import { SECOND } from '../time';
import type { Instance } from './instance';
import type { DrainSettings } from './scenario';
import type { Signals } from './signals';
import type { Workload } from './workload';

const MODELLED: Array<StepSettings['kind']> = ['awaitLeases', 'drainEcs', 'drainKubernetes', 'awaitSignal', 'wait'];

/** A command or a function: the model cannot run it, so it only takes the time that the scenario gives. */
export const isOpaque = ({ kind }: StepSettings) => !MODELLED.includes(kind);

/** The `stopSteps` of `WorkLeases` stand ahead of its own step, and the opaque ones are taken to stop the worker. */
export function stopStepsOf(steps: readonly StepSettings[]): StepSettings[] {
  return steps.slice(0, Math.max(0, steps.findIndex(({ kind }) => kind === 'awaitLeases'))).filter(isOpaque);
}

function until(isDone: boolean, retryAfter?: number): StepOutcome<undefined> {
  return isDone ? { status: 'done' } : { status: 'waiting', detail: '', retryAfter };
}

export function stepsOn(instance: Instance, drain: DrainSettings, signals: Signals, workload: Workload): RunStep {
  const hasStopSteps = stopStepsOf(drain.steps).length > 0;
  return async (step, state, context) => {
    const { now, startedAt } = context;
    switch (step.kind) {
      case 'awaitLeases': {
        if (hasStopSteps) workload.stopWorker(instance);
        const agent = instance.agent!;
        const setCordon = async () => {
          agent.cordon(drain.stopTime);
          return { leases: agent.holdsLease ? [{ name: AGENT_LEASE, until: now / SECOND + LEASE_SECONDS }] : [] };
        };
        return awaitLeases(setCordon, state as never, context);
      }
      case 'drainEcs':
      case 'drainKubernetes':
        workload.stopWorker(instance);
        return until(instance.runs.size === 0);
      case 'awaitSignal': {
        const { signal, atMost } = step;
        const fact = signals.reader(signal)(instance);
        const isLow = typeof fact === 'number' && fact <= atMost;
        if (signal.kind !== 'metric') return until(isLow, 10);
        // A datapoint counts only if its period began during this step.
        return until(isLow && (signals.newestDatapoint(signal) ?? now) >= startedAt, Math.min(signal.period, 60));
      }
      case 'wait':
        // It makes no call, so it needs no connection.
        return wait(step, state, context as never);
      default: {
        const left = startedAt + drain.stepTimes[drain.steps.indexOf(step)] - now;
        return until(left <= 0, left / SECOND);
      }
    }
  };
}
