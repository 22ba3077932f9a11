import { STEP_TRAITS } from '../../src/core/step-settings';
import type { Send } from '../aws/light-client';
import { connected } from './connect';
import type { RunStep } from './step';

/** Each step is a bundle file of its own, loaded when a hook first reaches it. */
export const runStep: RunStep = async (settings, state, context) => {
  const { file, callSeconds } = STEP_TRAITS[settings.kind];
  const { step } = await import(`./${file}.step.ts`);
  const look = (send: Send, abortSignal: AbortSignal) => step(settings, state, { ...context, send, abortSignal });
  return connected(look, callSeconds && callSeconds * 1000);
};
