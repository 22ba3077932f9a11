import { STEP_TRAITS, type StepSettings } from '../../src/core/step-settings';
import type { Connect } from './connect';
import type { CancelStep, RunStep, StepContext } from './step';

/** Each step is a bundle file of its own, loaded when a hook first reaches it. */
export function stepsOver(connect: Connect): { runStep: RunStep; cancelStep: CancelStep } {
  const calling = <Result>(name: 'step' | 'cancel') => {
    return async (settings: StepSettings, state: unknown, context: StepContext): Promise<Result> => {
      const { file, callSeconds } = STEP_TRAITS[settings.kind];
      const exported = await import(`./${file}.step.ts`);
      return connect(
        async (send, abortSignal) => exported[name]?.(settings, state, { ...context, send, abortSignal }),
        callSeconds && callSeconds * 1000,
      );
    };
  };
  return { runStep: calling('step'), cancelStep: calling('cancel') };
}
