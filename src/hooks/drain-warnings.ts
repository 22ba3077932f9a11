import { Duration, Stack } from 'aws-cdk-lib';
import { CfnLifecycleHook, CfnScalingPolicy } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { TRANSITIONS } from '../core/hook-settings';
import { render, resourcesIn, type Rendered } from '../private/cfn';
import { warn } from '../private/errors';
import type { Group } from '../private/group';
import { inlineHooks } from './inline-hooks';

/** Simple scaling's default cooldown. A longer drain more than doubles the pause that users expect. */
const LONG_DRAIN_SECONDS = 300;

/** Warns of what else on the group defeats a drain. Call it at synthesis. */
export function warnAboutDrain(hook: Construct, group: Group, hookName: string, timeout: Duration): void {
  const stack = Stack.of(hook);
  const same = (a: Rendered, b: Rendered) => JSON.stringify(a) === JSON.stringify(stack.resolve(b));
  const { Properties, UpdatePolicy } = group.rendered();
  const attached = (type: string) => resourcesIn(stack)
    .filter((resource) => resource.cfnResourceType === type)
    .map((resource) => ({ path: resource.node.path, ...render(resource).Properties }))
    .filter(({ AutoScalingGroupName: name }) => same(name, group.name) || same(name, Properties.AutoScalingGroupName));
  const length = timeout.toHumanString();

  for (const other of [...inlineHooks(Properties), ...attached(CfnLifecycleHook.CFN_RESOURCE_TYPE_NAME)]) {
    if (other.LifecycleTransition === TRANSITIONS.terminate.name && (other.DefaultResult ?? 'ABANDON') === 'ABANDON' && !same(other.LifecycleHookName, hookName)) {
      warn(hook, 'otherHookAbandons', `The terminate hook ${other.path ?? JSON.stringify(other.LifecycleHookName)} defaults to ABANDON, which ends this drain when that hook times out. Set its default result to CONTINUE.`);
    }
  }

  for (const policy of timeout.toSeconds() > LONG_DRAIN_SECONDS ? attached(CfnScalingPolicy.CFN_RESOURCE_TYPE_NAME) : []) {
    if ((policy.PolicyType ?? 'SimpleScaling') === 'SimpleScaling') {
      warn(hook, 'simpleScaling', `The simple scaling policy ${policy.path} is paused while an instance drains, which can take ${length}. Use step scaling or target tracking.`);
    }
  }

  const rolling = UpdatePolicy?.AutoScalingRollingUpdate;
  const pause = rolling?.PauseTime ?? (String(rolling?.WaitOnResourceSignals) === 'true' ? 'PT5M' : 'PT0S');
  if (rolling && /^PT(\d+H)?(\d+M)?(\d+S)?$/.test(pause) && pause !== 'PT' && Duration.parse(pause).toSeconds() < timeout.toSeconds()) {
    warn(hook, 'rollingUpdatePause', `The group's rolling update pauses for ${pause}, but a drain can take ${length}, so a deployment can move on or fail while instances still drain. Lengthen pauseTime, shorten timeout, or use an instance refresh.`);
  }
}
