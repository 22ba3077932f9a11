import { Duration } from 'aws-cdk-lib';
import { DefaultResult, LifecycleTransition } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { HookBase } from './hook-base';
import type { LaunchHookProps } from './hook-props';

/** Keeps each new instance out of service until its steps are done. A failed step ends the hook. */
export class LaunchHook extends HookBase {
  /**
   * Adds the hook to the group.
   *
   * @param scope the construct's parent, in the group's stack
   * @param id the construct's id in `scope`. Changing it replaces the hook, which abandons its open launches.
   * @param props the group and the steps
   */
  constructor(scope: Construct, id: string, props: LaunchHookProps) {
    const { timeout = Duration.minutes(15), onFailure = DefaultResult.ABANDON } = props;
    super(scope, id, props, LifecycleTransition.INSTANCE_LAUNCHING, timeout, onFailure);
  }
}
