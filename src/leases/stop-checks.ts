/** Checks of `stopCommand`, `resumeCommand` and `stopSteps`. */
import type { Construct } from 'constructs';
import { checkText, fail, warn } from '../private/errors';
import type { Group } from '../private/group';
import type { WorkLeasesProps } from './props';

/** They travel in user data, of which EC2 allows 16 KB in all. */
const LONGEST_COMMAND = 4096;

const commandsIn = (props: WorkLeasesProps) =>
  (['stopCommand', 'resumeCommand'] as const).filter((name) => props[name] !== undefined);

/** @internal */
export function checkStopProps(scope: Construct, group: Group, props: WorkLeasesProps): void {
  for (const name of commandsIn(props)) {
    checkText(scope, name, props[name]!, LONGEST_COMMAND);
    if (group.runsWindows) {
      fail(scope, `${name} is run by the lease agent, which needs Linux, and the group ${group.path} runs Windows. Use stopSteps with HookStep.runCommand.`);
    }
  }
  if (props.stopSteps !== undefined && !Array.isArray(props.stopSteps)) {
    fail(scope, 'stopSteps must be a list of steps, such as [HookStep.invoke(pauseRunner)].');
  }
}

/**
 * Call it at synthesis.
 *
 * @internal
 */
export function checkStopAndResume(
  scope: Construct,
  group: Group,
  props: WorkLeasesProps,
  isInstalled: boolean,
): string[] {
  const isLeftStopped = (props.stopCommand || props.stopSteps?.length) && !props.resumeCommand;
  const pool = isLeftStopped ? group.reusingWarmPool() : undefined;
  // An instance that was stopped boots again, which starts its worker.
  if (pool && (pool.properties.PoolState ?? 'Stopped') !== 'Stopped') {
    warn(scope, 'noResumeCommand', `A drain stops the worker, and the warm pool ${pool.resource.node.path} can return instances to service without a reboot, so they would take no jobs. Give resumeCommand.`);
  }
  return (isInstalled ? [] : commandsIn(props)).map((name) =>
    `${name} is run by the lease agent, and nothing in this app installs that. Set installClient, or put installCommands() in the image build or in user data.`);
}
