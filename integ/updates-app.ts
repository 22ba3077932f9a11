/** The stack that updates.sh deploys, once for each `phase`: `first`, `changed`, `aging`, `removed` and `last`. */
import { App, CfnOutput, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { TerminationPolicy } from 'aws-cdk-lib/aws-autoscaling';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { CustomTerminationPolicy, DrainHook, HookStep, Protection, TerminationCause } from 'cdk-scale-in';
import { group, machine, network } from './fleet';

const app = new App();
const phase: string = app.node.tryGetContext('phase') ?? 'first';
const stack = new Stack(app, 'ScaleInUpdates');
const vpc = network(stack);
const launchTemplate = machine(stack, vpc);
const maxInstanceLifetime = phase === 'aging' ? Duration.days(1) : undefined;
const autoScalingGroup = group(stack, 'Group', 1, { vpc, launchTemplate, maxInstanceLifetime });
new CfnOutput(stack, 'GroupName', { value: autoScalingGroup.autoScalingGroupName });

// The library has no part in this group, so it shows what CloudFormation does by itself.
const terminationPolicies = phase === 'removed' ? undefined : [TerminationPolicy.OLDEST_INSTANCE];
const plain = group(stack, 'Plain', 0, { vpc, launchTemplate, terminationPolicies });
new CfnOutput(stack, 'PlainGroupName', { value: plain.autoScalingGroupName });

// CloudFormation lets go of this group without updating it, so only the library can take the policy off.
if (phase !== 'removed' && phase !== 'last') {
  const retained = group(stack, 'Retained', 0, { vpc, launchTemplate, autoScalingGroupName: 'ScaleInUpdatesRetained' });
  retained.applyRemovalPolicy(RemovalPolicy.RETAIN);
  const protect = [Protection.tagged('keep')];
  new CustomTerminationPolicy(stack, 'RetainedPolicy', { autoScalingGroup: retained, protect });
}

if (phase !== 'removed') {
  new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    protect: [Protection.tagged('keep', { causes: [TerminationCause.SCALE_IN] })],
    // updates.sh makes it, and reads it after the stack has gone.
    logGroup: LogGroup.fromLogGroupName(stack, 'PolicyLogs', 'ScaleInUpdatesPolicy'),
  });
  const timeout = Duration.minutes(phase === 'first' ? 5 : 10);
  const steps = [HookStep.runCommand(['sleep 240'])];
  const drain = new DrainHook(stack, 'Drain', { autoScalingGroup, steps, timeout });
  new CfnOutput(stack, 'StateMachine', { value: drain.stateMachine!.stateMachineArn });
  new CfnOutput(stack, 'HookName', { value: drain.lifecycleHookName });
}
