import { App, Stack } from 'aws-cdk-lib';
import { CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import { HookStep, Signal } from '../../src';
import type { Deployment } from '../support/deployment';

export const GROUP_TYPE = 'AWS::AutoScaling::AutoScalingGroup';
export const THEIRS = {
  lifecycleHookName: 'theirs',
  lifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
  defaultResult: 'CONTINUE',
};

export function stackWithL1(props = {}, stack = new Stack(new App(), 'Fleet')) {
  return { stack, autoScalingGroup: new CfnAutoScalingGroup(stack, 'Group', { minSize: '0', maxSize: '4', ...props }) };
}

/** A step that needs nothing of the instance or the stack. */
export const waitStep = () => HookStep.awaitSignal(Signal.tag('jobs'), 0);

export const hooksOf = (deployment: Deployment) =>
  deployment.properties(deployment.id(GROUP_TYPE)).LifecycleHookSpecificationList;
