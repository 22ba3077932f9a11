/** Stacks that use the features that no example does. They are checked offline, and never deployed. */
import { App, CfnParameter, Duration, PermissionsBoundary, Stack } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sns from 'aws-cdk-lib/aws-sns';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import {
  CustomTerminationPolicy,
  DrainHook,
  HookStep,
  LaunchHook,
  Preference,
  Protection,
  Signal,
  WorkLeases,
} from '../../src';
import { stackWithGroup } from '../support/app';

export const BOUNDARY = 'boundary';

const usersFunction = (stack: Stack) => new lambda.Function(stack, 'Users', {
  runtime: lambda.Runtime.NODEJS_24_X,
  handler: 'index.handler',
  code: lambda.Code.fromInline('exports.handler = async () => ({});'),
});

/** Every signal, rule and step, with the functions in a VPC. */
function useEverything(
  stack: Stack,
  vpc: ec2.IVpc,
  autoScalingGroup: autoscaling.IAutoScalingGroup,
  instanceRole?: iam.IRole,
) {
  const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });
  const fn = usersFunction(stack);
  const bucket = new s3.Bucket(stack, 'Logs');
  const instanceSecurityGroup = instanceRole && new ec2.SecurityGroup(stack, 'Instances', { vpc });
  const http = Signal.http({
    port: 8080,
    path: '/jobs',
    instanceSecurityGroup,
    tls: { serverName: 'worker.internal' },
  });

  const leases = new WorkLeases(stack, 'Leases', {
    autoScalingGroup,
    instanceRole,
    vpc,
    installClient: !instanceRole,
    ...(instanceRole
      ? { grantSystemsManager: false }
      : { stopCommand: 'systemctl stop worker', resumeCommand: 'true' }),
    stopSteps: [HookStep.invoke(fn)],
  });
  [
    HookStep.drainEcs(cluster, { ignoreTaskFamilies: ['sidecar'] }),
    HookStep.wait(Duration.minutes(1)),
    HookStep.awaitSignal(http, 0),
    HookStep.awaitSignal(Signal.cpuUtilization(), 5),
    HookStep.runDocument('OurOwnDocument'),
    HookStep.uploadLogs({ bucket, paths: ['/var/log/app'] }),
  ].forEach((step) => leases.drainHook.addStep(step));
  const steps = [HookStep.runCommand(['true']), HookStep.awaitHttp({ port: 8080 })];
  const launch = new LaunchHook(stack, 'Launch', { autoScalingGroup, instanceRole, steps });

  const signals = [
    Signal.age(),
    Signal.tag('rank'),
    Signal.metric({ metricNamespace: 'App', metricName: 'Jobs' }),
    Signal.ecsTasks(cluster, { ignoreTaskFamilies: ['sidecar'] }),
    Signal.fromFunction(fn),
    Signal.leases(leases),
    Signal.idleTime(leases),
  ];
  const policy = new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    vpc,
    attach: !instanceRole,
    protect: [
      Protection.tagged(new CfnParameter(stack, 'Tag', { default: 'keep' }).valueAsString),
      Protection.youngerThan(Duration.minutes(10)),
      Protection.above(http, 0),
      Protection.leased(leases),
      Protection.during({ timeZone: 'UTC', start: '09:00', end: '17:00' }),
    ],
    avoid: [Protection.tagged('leader')],
    prefer: signals.map((signal) => Preference.lowest(signal)),
    maxTerminating: 2,
    provisionedConcurrentExecutions: 1,
  });
  for (const grantee of [policy, launch]) fn.grantInvoke(grantee);
  for (const watched of [policy, leases, launch]) watched.addAlarms();
  for (const shown of [policy, leases.drainHook]) shown.addDashboard();
  return stack;
}

export const FEATURE_STACKS: Record<string, () => Stack> = {
  'every feature, under a permissions boundary': () => {
    const app = new App({ context: { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true } });
    const stack = new Stack(app, 'Fleet', { permissionsBoundary: PermissionsBoundary.fromName(BOUNDARY) });
    const vpc = new ec2.Vpc(stack, 'Vpc', { natGateways: 1 });
    const machine = {
      instanceType: new ec2.InstanceType('m7i.large'),
      machineImage: ec2.MachineImage.latestAmazonLinux2023(),
    };
    return useEverything(stack, vpc, new autoscaling.AutoScalingGroup(stack, 'Group', { vpc, ...machine }));
  },

  'every feature, on an imported group': () => {
    const stack = new Stack(new App(), 'Fleet');
    const group = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
    const role = iam.Role.fromRoleName(stack, 'InstanceRole', 'worker');
    return useEverything(stack, new ec2.Vpc(stack, 'Vpc', { natGateways: 1 }), group, role);
  },

  'an ECS cluster on a warm pool that reuses instances': () => {
    const { stack, vpc, autoScalingGroup } = stackWithGroup();
    autoScalingGroup.addWarmPool({ reuseOnScaleIn: true });
    const steps = [HookStep.drainEcs(new ecs.Cluster(stack, 'Cluster', { vpc }))];
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps });
    new CustomTerminationPolicy(stack, 'Policy', {
      autoScalingGroup,
      maxTerminating: 1,
      prefer: [Preference.highest(Signal.age())],
    });
    return stack;
  },

  'a handler and hooks that the user runs': () => {
    const { stack, autoScalingGroup } = stackWithGroup();
    new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, handler: usersFunction(stack) }).addAlarms();
    const topic = sns.Topic.fromTopicArn(stack, 'Launches', stack.formatArn({ service: 'sns', resource: 'launches' }));
    const launch = new LaunchHook(stack, 'Launch', { autoScalingGroup, notificationTarget: topic });
    launch.grantComplete(autoScalingGroup);
    autoScalingGroup.addUserData(launch.completeCommand());
    const imported = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Other', 'other');
    new DrainHook(stack, 'Drain', { autoScalingGroup: imported, notificationTarget: new sqs.Queue(stack, 'Drains') });
    return stack;
  },
};
