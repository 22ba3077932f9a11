import { Duration, Fn, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { LogGroup, LogGroupClass } from 'aws-cdk-lib/aws-logs';
import { CustomTerminationPolicy, Preference, Protection, Signal, Weekday } from '../../src';
import { stackWithGroup } from '../support/app';

const { TerminationPolicy } = autoscaling;
const ROLE = 'arn:aws:iam::111122223333:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling';

function synth({ props = {}, group = {}, before = (_fleet) => ({}), after = (_fleet) => {} }: any) {
  const fleet = stackWithGroup(group);
  const context = { ...fleet, l1: fleet.autoScalingGroup.node.defaultChild };
  const more = before(context);
  new CustomTerminationPolicy(fleet.stack, 'Policy', { autoScalingGroup: fleet.autoScalingGroup, ...props, ...more });
  after(context);
  fleet.app.synth();
  return Annotations.fromStack(fleet.stack);
}

const protect = (...rules) => ({ props: { protect: rules } });
const metric = (props) => ({
  props: { prefer: [Preference.lowest(Signal.metric({ metricNamespace: 'App', metricName: 'Jobs', ...props }))] },
});
const during = (window) => protect(Protection.during({ timeZone: 'UTC', ...window }));

test.each([
  [
    'a second policy',
    { before: ({ stack, autoScalingGroup }) => void new CustomTerminationPolicy(stack, 'First', { autoScalingGroup }) },
    /already has a function.*Fleet\/First/,
  ],
  [
    'a function wired by hand',
    {
      group: {
        terminationPolicies: [TerminationPolicy.CUSTOM_LAMBDA_FUNCTION],
        terminationPolicyCustomLambdaFunctionArn: 'arn:aws:lambda:r:1:function:f:1',
      },
    },
    /already has a function.*function:f:1/,
  ],
  [
    'a function among the fallbacks',
    { props: { fallbackPolicies: [TerminationPolicy.CUSTOM_LAMBDA_FUNCTION] } },
    /"CustomLambdaFunction" is not a predefined/,
  ],
  [
    'Default before another fallback',
    { props: { fallbackPolicies: ['Default', 'OldestInstance'] } },
    /Default is not last/,
  ],
  [
    'Default before another of the group\'s policies',
    { group: { terminationPolicies: ['Default', 'OldestInstance'] } },
    /Default is not last/,
  ],
  [
    'a list known only at deploy time',
    { before: ({ l1 }) => void (l1.terminationPolicies = Fn.split(',', Fn.importValue('P'))) },
    /Give fallbackPolicies/,
  ],
  [
    'an override that erases the ARN',
    { after: ({ l1 }) => l1.addPropertyOverride('TerminationPolicies', ['Default']) },
    /erases this policy/,
  ],
  [
    'a deletion override',
    { after: ({ l1 }) => l1.addPropertyDeletionOverride('TerminationPolicies') },
    /erases this policy/,
  ],
  ['a later assignment', { after: ({ l1 }) => (l1.terminationPolicies = ['Default']) }, /erases this policy/],
  [
    'an imported group',
    {
      before: ({ stack }) => ({
        autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Old', 'old'),
      }),
    },
    /imported.*attach: false/,
  ],
  [
    'a group in another stack',
    {
      before: ({ app }) => ({
        autoScalingGroup: new autoscaling.CfnAutoScalingGroup(new Stack(app, 'Other'), 'G', {
          minSize: '0',
          maxSize: '1',
        }),
      }),
    },
    /in stack Other/,
  ],
  ['no group', { props: { autoScalingGroup: undefined } }, /autoScalingGroup is undefined/],
  [
    'fallbacks that would be ignored',
    { props: { attach: false, fallbackPolicies: ['Default'] } },
    /no effect with attach: false/,
  ],
  [
    'settings over 4 KB',
    protect(...Array.from({ length: 40 }, (_, n) => Protection.tagged(`${'k'.repeat(60)}${n}`))),
    /Lambda allows a function 4096/,
  ],
  [
    'a role that is not service-linked',
    { props: { serviceLinkedRoleArn: 'arn:aws:iam::111122223333:role/Admin' } },
    /role\/Admin", but must/,
  ],
  [
    'a role other than the group\'s',
    { props: { serviceLinkedRoleArn: `${ROLE}_a` }, before: ({ l1 }) => void (l1.serviceLinkedRoleArn = `${ROLE}_b`) },
    /calls as .*_b/,
  ],
  [
    'a rule that names the group',
    { before: ({ autoScalingGroup }) => ({ protect: [Protection.tagged(autoScalingGroup.autoScalingGroupName)] }) },
    /cycle/,
  ],
  ['an alias name of digits', { props: { aliasName: '12' } }, /aliasName is "12"/],
  ['a budget of nobody', { props: { maxTerminating: 0 } }, /maxTerminating is 0/],
  ['a reserved concurrency of 1', { props: { reservedConcurrentExecutions: 1 } }, /reservedConcurrentExecutions is 1/],
  [
    'more provisioned than reserved',
    { props: { provisionedConcurrentExecutions: 5, reservedConcurrentExecutions: 2 } },
    /cannot exceed/,
  ],
  ['a timeout under the caller\'s', { props: { timeout: Duration.seconds(1) } }, /timeout is 1 second/],
  ['subnets without a VPC', { props: { vpcSubnets: {} } }, /need a vpc/],
  [
    'a window in avoid',
    { props: { avoid: [Protection.during({ timeZone: 'UTC', start: '09:00', end: '17:00' })] } },
    /avoid has Protection.during.*Put it in protect/,
  ],
  [
    'a rule in avoid that can never hold',
    { props: { avoid: [Protection.above(Signal.cpuUtilization(), 100)] } },
    /never hold/,
  ],
  [
    'alarms on a log group of the Infrequent Access class',
    {
      before: ({ stack }) => ({
        logGroup: new LogGroup(stack, 'Logs', { logGroupClass: LogGroupClass.INFREQUENT_ACCESS }),
      }),
      after: ({ stack }) => stack.node.findChild('Policy').addAlarms(),
    },
    /Use the Standard class/,
  ],
  ['a blank tag key', protect(Protection.tagged(' ')), /tag key is " "/],
  ['no tag values', protect(Protection.tagged('keep', { values: [] })), /never hold/],
  ['no causes', protect(Protection.tagged('keep', { causes: [] })), /never hold/],
  ['an unknown cause', protect(Protection.tagged('keep', { causes: ['scale-in' as any] })), /"scale-in"/],
  ['a limit that is no number', protect(Protection.above(Signal.age(), NaN)), /is NaN/],
  ['CPU above 100', protect(Protection.above(Signal.cpuUtilization(), 100)), /never hold/],
  ['an age below 0', protect(Protection.below(Signal.age(), 0)), /never hold/],
  ['younger than nothing', protect(Protection.youngerThan(Duration.seconds(0))), /never hold/],
  [
    'an age above its maxAge',
    protect(Protection.above(Signal.age(), 600, { maxAge: Duration.minutes(5) })),
    /never hold/,
  ],
  ['a period that CloudWatch lacks', metric({ period: Duration.seconds(90) }), /period is 90 seconds/],
  ['an unknown statistic', metric({ statistic: 'Mean' }), /statistic is "Mean"/],
  ['a fixed instance id', metric({ dimensionsMap: { InstanceId: 'i-1' } }), /sets InstanceId/],
  ['an unknown time zone', during({ timeZone: 'Europe/Atlantis' }), /"Europe\/Atlantis", which is not an IANA/],
  ['a window with no days', during({ days: [] }), /window is empty/],
  ['a window with no length', during({ start: '09:00', end: '9:00' }), /window is empty/],
  ['a time on the 12-hour clock', during({ start: '9pm' }), /start is "9pm"/],
  [
    'outside a window that never closes',
    protect(Protection.outside({ timeZone: 'UTC', days: Object.values(Weekday) })),
    /never hold/,
  ],
])('%s fails at synth, naming the construct', (_name, setup, message) => {
  expect(() => synth(setup)).toThrow(new RegExp(`Fleet/Policy.*${message.source}`));
});

test.each([
  ['every new instance being protected', { group: { newInstancesProtectedFromScaleIn: true } }, 'offered nothing'],
  [
    'protection turned on later',
    { after: ({ autoScalingGroup }) => autoScalingGroup.protectNewInstancesFromScaleIn() },
    'offered nothing',
  ],
  [
    'a rolling update',
    { group: { updatePolicy: autoscaling.UpdatePolicy.rollingUpdate() } },
    'without asking the policy',
  ],
  ['little memory', { props: { memorySize: 128 } }, 'cold start'],
])('%s gets a warning', (_name, setup, message) => {
  synth(setup).hasWarning('/Fleet/Policy', Match.stringLikeRegexp(message));
});

test('an ordinary group gets no warning', () => {
  synth({}).hasNoWarning('/Fleet/Policy', Match.anyValue());
});
