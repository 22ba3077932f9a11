import type { Duration } from 'aws-cdk-lib';
import { DefaultResult } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { MAX_HEARTBEAT_TIMEOUT, MAX_TIMEOUT, MIN_HEARTBEAT_TIMEOUT } from '../core/hook-settings';
import { checkText, fail, warn } from '../private/errors';
import type { HookBase } from './hook-base';
import type { HookProps } from './hook-props';

const MAX_METADATA = 1023;

export function checkResult(hook: Construct, name: string, result: DefaultResult): void {
  if (!Object.values(DefaultResult).includes(result)) fail(hook, `${name} is ${result}, but must be DefaultResult.CONTINUE or DefaultResult.ABANDON.`);
}

export function checkSettings(hook: Construct, props: HookProps, timeout: Duration, onFailure: DefaultResult): void {
  if (typeof timeout.isUnresolved !== 'function') fail(hook, `timeout is ${timeout}, but must be a Duration.`);
  if (timeout.isUnresolved()) fail(hook, 'timeout is a deploy-time value, but the heartbeat timeout is worked out from it at synthesis. Give a fixed Duration.');
  const seconds = timeout.toSeconds({ integral: false });
  if (!Number.isInteger(seconds) || seconds < MIN_HEARTBEAT_TIMEOUT || seconds > MAX_TIMEOUT) {
    fail(hook, `timeout is ${timeout.toHumanString()}, but must be whole seconds from 30 seconds to 48 hours, the longest that Auto Scaling holds an instance.`);
  }
  checkResult(hook, 'onFailure', onFailure);
  if (props.notificationMetadata !== undefined)
    checkText(hook, 'notificationMetadata', props.notificationMetadata, MAX_METADATA);
}

/** For a hook that still has no steps at synthesis. */
export function checkHookWithoutSteps(hook: HookBase, props: HookProps, abandonsAll: boolean): string[] {
  const { timeout, _instances: instances } = hook;
  if (hook._runner) {
    return ['Its metrics, alarms, dashboard, role and connections belong to the function that runs the steps, and it has no steps. Add one, or do not ask for them.'];
  }
  if (abandonsAll) {
    warn(hook, 'nothingCompletes', 'Nothing in this app completes this hook, so every new instance would be abandoned. Add a step or a notificationTarget, or use completeCommand() or grantComplete().');
  }
  if (timeout.toSeconds() > MAX_HEARTBEAT_TIMEOUT) {
    warn(hook, 'needsHeartbeats', `timeout is ${timeout.toHumanString()}, but a hook without steps holds an instance for two hours at most, unless whatever completes it also sends heartbeats. Send them, add a step, or shorten timeout.`);
  }
  const unused: Array<keyof HookProps> = ['logGroup', 'vpc', 'vpcSubnets', 'securityGroups'];
  if (instances.services.size === 0) unused.push('skipNetworkCheck');
  return unused
    .filter((name) => props[name])
    .map((name) => `${name} is for the function that runs the steps, and this hook has no steps. Add one, or leave ${name} out.`);
}
