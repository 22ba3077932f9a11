import type { CommandStepSettings } from '../../src/core/step-settings';
import type { Step } from './step';
import { runCommand, type CommandState } from './systems-manager';
import { textOf } from './text';

export const step: Step<CommandStepSettings, CommandState> = ({ document, documentVersion, parameters }, state, context) => runCommand({
  document,
  documentVersion,
  parameters: Object.fromEntries(Object.entries(parameters).map(([name, values]) => [name, values.map(textOf)])),
}, state, context);
