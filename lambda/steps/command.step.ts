import type { CommandStepSettings } from '../../src/core/step-settings';
import type { Step } from './step';
import { runCommand, type CommandState } from './systems-manager';

export const step: Step<CommandStepSettings, CommandState> = runCommand;
