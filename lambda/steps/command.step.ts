import type { CommandStepSettings } from '../../src/core/step-settings';
import { runOnce, type CommandState } from './run-once';
import type { Step } from './step';

export { cancel } from './run-once';

export const step: Step<CommandStepSettings, CommandState> = runOnce;
