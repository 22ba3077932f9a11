import { Duration, Stack } from 'aws-cdk-lib';
import { CfnLifecycleHook, CfnScalingPolicy } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { TRANSITIONS } from '../core/hook-settings';
import { isSame } from '../private/cfn';
import { warn } from '../private/errors';
import type { Group } from '../private/group';
import { inlineHooks } from './inline-hooks';

/** Simple scaling's default cooldown. A longer drain more than doubles the pause that users expect. */
const LONG_DRAIN_SECONDS = 300;

/** Warns of what else on the group defeats a drain. Call it at synthesis. */
export function warnAboutDrain(hook: Construct, group: Group, hookName: string, timeout: Duration): void {
  const { Properties, UpdatePolicy } = group.rendered();
  const attached = (type: string) => group.attached(type)
    .map(({ resource, properties }) => ({ path: resource.node.path, ...properties }));
  const length = timeout.toHumanString();

  for (const other of [...inlineHooks(Properties), ...attached(CfnLifecycleHook.CFN_RESOURCE_TYPE_NAME)]) {
    const { LifecycleTransition: transition, DefaultResult: result = 'ABANDON', LifecycleHookName: name } = other;
    if (transition === TRANSITIONS.terminate.name && result === 'ABANDON' && !isSame(Stack.of(hook), name, hookName)) {
      warn(hook, 'otherHookAbandons', `The terminate hook ${other.path ?? JSON.stringify(name)} defaults to ABANDON, which ends this drain when that hook times out. Set its default result to CONTINUE.`);
    }
  }

  for (const policy of attached(CfnScalingPolicy.CFN_RESOURCE_TYPE_NAME)) {
    if ((policy.PolicyType ?? 'SimpleScaling') === 'SimpleScaling' && timeout.toSeconds() > LONG_DRAIN_SECONDS) {
      warn(hook, 'simpleScaling', `The simple scaling policy ${policy.path} is paused while an instance drains, which can take ${length}. Use step scaling or target tracking.`);
    }
  }

  const rolling = UpdatePolicy?.AutoScalingRollingUpdate;
  const pause = rolling?.PauseTime ?? (String(rolling?.WaitOnResourceSignals) === 'true' ? 'PT5M' : 'PT0S');
  const isLiteral = /^PT(?=.)(\d+H)?(\d+M)?(\d+S)?$/.test(pause);
  if (rolling && isLiteral && Duration.parse(pause).toSeconds() < timeout.toSeconds()) {
    warn(hook, 'rollingUpdatePause', `The group's rolling update pauses for ${pause}, but a drain can take ${length}, so a deployment can move on or fail while instances still drain. Lengthen pauseTime, shorten timeout, or use an instance refresh.`);
  }
}
