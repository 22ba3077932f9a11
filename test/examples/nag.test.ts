import { aws_lambda as lambda, aws_sns as sns } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, Signal } from '../../src';
import { stackWithGroup } from '../support/app';
import { nagFindings } from './examples';

test('what no example uses raises no cdk-nag finding either, and the user\'s own findings stay', () => {
  const { app, stack, autoScalingGroup } = stackWithGroup();
  const fn = new lambda.Function(stack, 'Own', {
    runtime: lambda.Runtime.NODEJS_22_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
  });
  const topic = new sns.Topic(stack, 'Topic');
  const ours = new Construct(stack, 'Ours');
  const policy = new CustomTerminationPolicy(ours, 'Policy', {
    autoScalingGroup,
    protect: [Protection.above(Signal.fromFunction(fn), 0)],
  });
  policy.addDashboard();
  new LaunchHook(ours, 'ByInstance', { autoScalingGroup }).completeCommand();
  new LaunchHook(ours, 'ByTopic', { autoScalingGroup, notificationTarget: topic });
  new DrainHook(ours, 'Drain', {
    autoScalingGroup,
    steps: [HookStep.invoke(fn), HookStep.runDocument('Backup')],
  }).addAlarms();
  app.synth();

  const findings = nagFindings(stack);
  expect(findings.filter((finding) => /^Fleet\/(Ours|ScaleIn|Group\/InstanceRole)/.test(finding))).toEqual([]);
  expect(findings).toContain('Fleet/Own/Resource: AwsSolutions-L1');
});
