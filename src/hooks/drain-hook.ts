import { Duration } from 'aws-cdk-lib';
import { DefaultResult, LifecycleTransition } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { atSynth, fail } from '../private/errors';
import { warnAboutDrain } from './drain-warnings';
import { HookBase } from './hook-base';
import type { DrainHookProps } from './hook-props';
import { sharedByHooks } from './shared-by-hooks';

/**
 * Keeps each departing instance running until its steps are done.
 *
 * A failed step is recorded, and the later steps still run.
 * A group takes one, because hooks run side by side and only steps have an order.
 */
export class DrainHook extends HookBase {
  /**
   * Adds the hook to the group.
   *
   * @param scope the construct's parent, in the group's stack
   * @param id the construct's id in `scope`. Changing it replaces the hook, which releases its open drains.
   * @param props the group and the steps
   */
  constructor(scope: Construct, id: string, props: DrainHookProps) {
    const { timeout = Duration.hours(1), onFailure = DefaultResult.CONTINUE } = props;
    super(scope, id, props, LifecycleTransition.INSTANCE_TERMINATING, timeout, onFailure);

    const shared = sharedByHooks(this, this._group);
    if (shared.drainHook) {
      fail(this, `the group ${this._group.path} already has the drain hook ${shared.drainHook.node.path}, and two would run side by side in no order. Call addStep() on that one; WorkLeases has it as drainHook.`);
    }
    shared.drainHook = this;

    atSynth(this, () => {
      warnAboutDrain(this, this._group, this.lifecycleHookName, this.timeout);
      return [];
    });
  }
}
