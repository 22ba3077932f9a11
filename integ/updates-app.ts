/** The stack that updates.sh deploys, once for each `phase`: `first`, `changed`, `aging` and `removed`. */
import { App, CfnOutput, Duration, Stack } from 'aws-cdk-lib';
import { CustomTerminationPolicy, DrainHook, HookStep, Preference, Signal } from 'cdk-scale-in';
import { group, machine, network } from './fleet';

const app = new App();
const phase: string = app.node.tryGetContext('phase') ?? 'first';
const stack = new Stack(app, 'ScaleInUpdates');
const vpc = network(stack);
const maxInstanceLifetime = phase === 'aging' ? Duration.days(1) : undefined;
const autoScalingGroup = group(stack, 'Group', 1, { vpc, launchTemplate: machine(stack, vpc), maxInstanceLifetime });
new CfnOutput(stack, 'GroupName', { value: autoScalingGroup.autoScalingGroupName });

if (phase !== 'removed') {
  const policy = new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, prefer: [Preference.highest(Signal.age())] });
  const drain = new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [HookStep.runCommand(['true'])], timeout: Duration.minutes(phase === 'first' ? 5 : 10) });
  new CfnOutput(stack, 'PolicyLogs', { value: policy.logGroup!.logGroupName });
  new CfnOutput(stack, 'HookName', { value: drain.lifecycleHookName });
}
