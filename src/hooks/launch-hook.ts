import { Duration } from 'aws-cdk-lib';
import { DefaultResult, LifecycleTransition } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { HookBase } from './hook-base';
import type { LaunchHookProps } from './hook-props';

/** Keeps each new instance out of service until its steps are done. A failed step ends the hook. */
export class LaunchHook extends HookBase {
  constructor(scope: Construct, id: string, props: LaunchHookProps) {
    super(scope, id, props, LifecycleTransition.INSTANCE_LAUNCHING, props.timeout ?? Duration.minutes(15), props.onFailure ?? DefaultResult.ABANDON);
  }
}
