import type { Transition } from '../core/hook-settings';
import type { Instances } from './instances';
import type { SignalHost } from './signal-host';

/** The hook that binds a step. Its `handler` is the function that will run the step. */
export interface StepHost extends SignalHost {
  readonly transition: Transition;
  /** For a step that runs on the instance. */
  readonly instances: Instances;
  readonly skipNetworkCheck: boolean;
}
