import { STEP_TRAITS, type StepSettings } from '../../src/core/step-settings';
import type { Connect } from './connect';
import type { CancelStep, RunStep, Step, StepContext } from './step';

type StepFile = { step: Step; cancel?: (...given: Parameters<Step>) => Promise<void> };

const loaded = new Map<string, Promise<StepFile>>();

/** Each step is a bundle file of its own, loaded when a hook first reaches it. */
export function loadStep({ kind }: StepSettings): Promise<StepFile> {
  const { file } = STEP_TRAITS[kind];
  return loaded.getOrInsertComputed(file, () => import(`./${file}.step.ts`));
}

export function stepsOver(connect: Connect): { runStep: RunStep; cancelStep: CancelStep } {
  const call = <Result>(work: (...given: Parameters<Step>) => Promise<Result>) => {
    return (settings: StepSettings, state: unknown, context: StepContext) => {
      const { callSeconds } = STEP_TRAITS[settings.kind];
      const timeoutMs = callSeconds && callSeconds * 1000;
      return connect((send, abortSignal) => work(settings, state, { ...context, send, abortSignal }), timeoutMs);
    };
  };
  return {
    runStep: call(async (settings, ...rest) => (await loadStep(settings)).step(settings, ...rest)),
    cancelStep: call(async (settings, ...rest) => (await loadStep(settings)).cancel?.(settings, ...rest)),
  };
}
