import type { StepSettings } from '../../src/core/step-settings';
import type { Step } from './step';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each step has a state of its own, which only it reads
type Loader<Kind> = () => Promise<{ step: Step<Extract<StepSettings, { kind: Kind }>, any> }>;

/** Each step is a bundle file of its own, loaded when a hook first reaches it. */
const STEPS: { [Kind in StepSettings['kind']]: Loader<Kind> } = {
  command: () => import('./command'),
  awaitHttp: () => import('./await-http'),
  uploadLogs: () => import('./upload-logs'),
  drainEcs: () => import('./drain-ecs'),
  awaitSignal: () => import('./await-signal'),
  invoke: () => import('./invoke'),
  awaitLeases: () => import('./await-leases'),
};

export const runStep: Step = async (settings, state, context) => {
  const { step } = await STEPS[settings.kind]();
  return (step as Step)(settings, state, context);
};
