import { App, CfnParameter, Duration, Stack, Stage } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import { LogGroup, LogGroupClass } from 'aws-cdk-lib/aws-logs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { DrainHook, HookStep, LaunchHook, WorkLeases } from '../../src';
import { stackWithGroup } from '../support/app';
import { stackWithL1, THEIRS, waitStep } from './stacks';

/** Gives the ids of our warnings. */
function synthesize(stack) {
  const { messages } = Stage.of(stack)!.synth().getStackArtifact(stack.artifactId);
  return messages.flatMap(({ entry }) => /\[ack: cdk-scale-in:(\w+)/.exec(String(entry.data))?.[1] ?? []);
}

function withDrain(change, groupProps = {}) {
  const { stack, autoScalingGroup } = stackWithL1(groupProps);
  const drain = (props = {}, id = 'Drain') => new DrainHook(stack, id, { autoScalingGroup, ...props });
  change({ stack, group: autoScalingGroup, drain });
  return synthesize(stack);
}

const rarelyRead = (stack) => new LogGroup(stack, 'Logs', { logGroupClass: LogGroupClass.INFREQUENT_ACCESS });
const taskRole = (stack) =>
  new iam.Role(stack, 'Task', { assumedBy: new iam.ServicePrincipal('ecs-tasks.amazonaws.com') });

describe('synthesis fails, naming the construct and the fix, for', () => {
  test.each<[string, (given: any) => unknown, RegExp]>([
    [
      'a timeout over 48 hours',
      ({ drain }) => drain({ timeout: Duration.hours(49) }),
      /timeout is 2 days 1 hour, but must be .* 48 hours/,
    ],
    ['a timeout under 30 seconds', ({ drain }) => drain({ timeout: Duration.seconds(29) }), /timeout is 29 seconds/],
    [
      'a timeout with a fraction of a second',
      ({ drain }) => drain({ timeout: Duration.millis(60_500) }),
      /whole seconds/,
    ],
    ['a timeout that is a number', ({ drain }) => drain({ timeout: 60 }), /timeout is 60, but must be a Duration/],
    [
      'a deploy-time timeout',
      ({ stack, drain }) =>
        drain({ timeout: Duration.seconds(new CfnParameter(stack, 'T', { type: 'Number' }).valueAsNumber) }),
      /fixed Duration/,
    ],
    ['an unknown result', ({ drain }) => drain({ onFailure: 'continue' }), /onFailure is continue/],
    ['a step that is none', ({ drain }) => drain({ steps: [waitStep(), undefined] }), /step 2 is undefined/],
    [
      'a step that lacks its role',
      ({ drain }) => drain({ steps: [HookStep.runCommand(['true'])] }),
      /runCommand needs the role .* instanceRole/,
    ],
    [
      'a second drain hook',
      ({ drain }) => [drain({}, 'First'), drain()],
      /already has the drain hook Fleet\/First.*addStep/,
    ],
    [
      'a second drain hook on a group imported twice',
      ({ stack, drain }) =>
        ['First', 'Drain'].map((id) =>
          drain(
            { autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, `${id}Group`, 'workers') },
            id,
          )),
      /addStep/,
    ],
    [
      'a group in another stack',
      ({ stack, drain }) =>
        drain({ autoScalingGroup: stackWithL1({}, new Stack(stack.node.scope, 'Other')).autoScalingGroup }),
      /in that stack/,
    ],
    [
      'steps beside a target',
      ({ stack, drain }) => drain({ notificationTarget: new Topic(stack, 'T') }).addStep(waitStep()),
      /both steps and a notificationTarget/,
    ],
    [
      'a FIFO queue',
      ({ stack, drain }) => drain({ notificationTarget: new Queue(stack, 'Q', { fifo: true }) }),
      /standard queue/,
    ],
    [
      'a target that is none',
      ({ drain }) => drain({ notificationTarget: 'arn:aws:sns:us-east-1:1:t' }),
      /must be a topic, a queue/,
    ],
    [
      'a role with no target',
      ({ stack, drain }) => drain({ notificationRole: iam.Role.fromRoleName(stack, 'R', 'r') }),
      /without a notificationTarget/,
    ],
    ['long metadata', ({ drain }) => drain({ notificationMetadata: 'x'.repeat(1024) }), /1 to 1023/],
    [
      'a log group with no steps',
      ({ stack, drain }) => drain({ logGroup: new LogGroup(stack, 'L') }),
      /logGroup is for the function/,
    ],
    ['a metric with no steps', ({ drain }) => drain().metricTimedOut(), /it has no steps/],
    ['a grant with no steps', ({ stack, drain }) => new Topic(stack, 'T').grantPublish(drain()), /it has no steps/],
    [
      'alarms on a log group of the Infrequent Access class',
      ({ stack, drain }) => drain({ steps: [waitStep()], logGroup: rarelyRead(stack) }).addAlarms(),
      /Use the Standard class/,
    ],
    [
      'an instance role that EC2 cannot assume',
      ({ stack, drain }) => drain({ instanceRole: taskRole(stack), steps: [HookStep.runCommand(['true'])] }),
      /EC2 cannot assume/,
    ],
    [
      'such a role for completeCommand',
      ({ stack, drain }) => drain({ instanceRole: taskRole(stack) }).completeCommand(),
      /EC2 cannot assume the role Fleet\/Task/,
    ],
    ['a grant to no role', ({ drain }) => drain().grantComplete(new iam.AccountRootPrincipal()), /needs a role/],
    [
      'inline hooks with different targets',
      ({ stack, group, drain }) => [
        drain({ notificationTarget: new Topic(stack, 'A') }),
        new LaunchHook(stack, 'Ready', { autoScalingGroup: group, notificationTarget: new Topic(stack, 'B') }),
      ],
      /different values of NotificationTargetARN/,
    ],
    [
      'inline hooks with different roles',
      ({ stack, group, drain }) => {
        const notificationTarget = new Topic(stack, 'A');
        group.lifecycleHookSpecificationList = [
          {
            ...THEIRS,
            notificationTargetArn: notificationTarget.topicArn,
            roleArn: 'arn:aws:iam::111122223333:role/theirs',
          },
        ];
        drain({ notificationTarget });
      },
      /different values of RoleARN.*notificationRole/,
    ],
    [
      'an override that erases the hook',
      ({ group, drain }) => [
        drain(),
        group.addPropertyOverride('LifecycleHookSpecificationList', [{ LifecycleHookName: 'x' }]),
      ],
      /missing from/,
    ],
    [
      'a list that is replaced later',
      ({ group, drain }) => [drain(), (group.lifecycleHookSpecificationList = [THEIRS])],
      /before creating this construct/,
    ],
    [
      'a 51st hook',
      ({ group, drain }) => [(group.lifecycleHookSpecificationList = Array(50).fill(THEIRS)), drain()],
      /51 lifecycle hooks/,
    ],
    [
      'a command that holds the group\'s name',
      ({ stack, group, drain }) =>
        drain({
          instanceRole: iam.Role.fromRoleName(stack, 'R', 'r'),
          steps: [HookStep.runCommand([`leave ${group.ref}`])],
        }),
      /dependency cycle/,
    ],
    [
      'a log group that is named after the group',
      ({ stack, group, drain }) =>
        drain({ steps: [waitStep()], logGroup: new LogGroup(stack, 'L', { logGroupName: group.ref }) }),
      /dependency cycle/,
    ],
  ])('%s', (_, change, message) => {
    expect(() => withDrain(change)).toThrow(new RegExp(`Fleet/Drain.*${message.source}`));
  });
});

describe('a warning', () => {
  const rolling
    = (policy) =>
      ({ group, drain }) => [drain(), (group.cfnOptions.updatePolicy = { autoScalingRollingUpdate: policy })];
  const scaling
    = (policyType, timeout?, name?) =>
      ({ stack, group, drain }) => [
        drain({ timeout }),
        new autoscaling.CfnScalingPolicy(stack, 'Scale', { autoScalingGroupName: name ?? group.ref, policyType }),
      ];
  const inline
    = (defaultResult) =>
      ({ group, drain }) => [
        (group.lifecycleHookSpecificationList = [{ ...THEIRS, defaultResult }]),
        drain({ onFailure: 'ABANDON' }),
      ];

  test.each<[string, (given: any) => unknown, string[]]>([
    ['comes for an inline terminate hook with no default result', inline(undefined), ['otherHookAbandons']],
    ['does not come for one that continues, or for our own', inline('CONTINUE'), []],
    ['comes for simple scaling beside a long drain', scaling(undefined), ['simpleScaling']],
    ['does not come for step scaling', scaling('StepScaling'), []],
    ['does not come for a short drain', scaling('SimpleScaling', Duration.minutes(5)), []],
    ['does not come for another group\'s policy', scaling('SimpleScaling', undefined, 'others'), []],
    [
      'comes for a rolling update that pauses for less than the drain',
      rolling({ pauseTime: 'PT59M' }),
      ['rollingUpdatePause'],
    ],
    ['comes for a rolling update with no pause', rolling({}), ['rollingUpdatePause']],
    ['does not come for one that pauses as long', rolling({ pauseTime: 'PT1H' }), []],
    [
      'comes for over two hours with nobody to send heartbeats',
      ({ drain }) => drain({ timeout: Duration.hours(3) }),
      ['needsHeartbeats'],
    ],
    [
      'comes for an Infrequent Access log group that no alarm reads',
      ({ stack, drain }) => drain({ steps: [waitStep()], logGroup: rarelyRead(stack) }),
      ['infrequentAccessLogs'],
    ],
    [
      'comes for steps whose instance role cannot be given their grants',
      ({ stack, drain }) =>
        drain({
          instanceRole: iam.Role.fromRoleName(stack, 'Role', 'theirs', { mutable: false }),
          steps: [HookStep.runCommand(['true'])],
        }),
      ['instanceRoleImmutable'],
    ],
    [
      'comes for a launch hook that nothing completes',
      ({ stack, group }) => new LaunchHook(stack, 'Ready', { autoScalingGroup: group }),
      ['nothingCompletes'],
    ],
  ])('%s', (_, change, warnings) => {
    expect(withDrain(change)).toEqual(warnings);
  });

  test('comes for a separate terminate hook and a rolling update that are added to an L2 group', () => {
    const { stack, autoScalingGroup } = stackWithGroup({
      updatePolicy: autoscaling.UpdatePolicy.rollingUpdate({ pauseTime: Duration.minutes(5) }),
    });
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [waitStep()] });
    autoScalingGroup.addLifecycleHook('Theirs', {
      lifecycleTransition: autoscaling.LifecycleTransition.INSTANCE_TERMINATING,
    });
    expect(synthesize(stack)).toEqual(['otherHookAbandons', 'rollingUpdatePause']);
  });

  test('does not come for drain hooks on two groups', () => {
    const stack = new Stack(new App(), 'Fleet');
    for (const id of ['A', 'B'])
      new DrainHook(stack, `${id}Drain`, {
        autoScalingGroup: new autoscaling.CfnAutoScalingGroup(stack, id, { minSize: '0', maxSize: '1' }),
      });
    expect(synthesize(stack)).toEqual([]);
  });
});

describe('completeCommand in user data', () => {
  function synthesizeWith({ groupProps = {}, hookProps = {}, warm = false, around = (command) => [command] }) {
    const { stack, autoScalingGroup } = stackWithGroup(groupProps);
    const hook = new LaunchHook(stack, 'Ready', { autoScalingGroup, ...hookProps });
    autoScalingGroup.addUserData(...around(hook.completeCommand()));
    if (warm) autoScalingGroup.addWarmPool();
    return synthesize(stack);
  }

  test('fails synthesis on Windows', () => {
    const groupProps = { machineImage: ec2.MachineImage.genericWindows({ 'us-east-1': 'ami-1' }) };
    expect(() => synthesizeWith({ groupProps })).toThrow(/Fleet\/Ready.*runs Windows. Use grantComplete/);
  });

  test('fails synthesis with a warm pool, whose instances meet the hook twice', () => {
    expect(() => synthesizeWith({ warm: true })).toThrow(/Fleet\/Ready.*only at the first boot.*HookStep.awaitHttp/);
  });

  test.each([
    ['is written to a script that runs at each boot', {
      around: (command) => ['cat >/var/lib/cloud/scripts/per-boot/ready <<\'END\'', command, 'END'],
    }],
    ['only delays the instance', { hookProps: { onFailure: 'CONTINUE' } }],
  ])('gets a warning with a warm pool if it %s', (_name, setup) => {
    expect(synthesizeWith({ warm: true, ...setup })).toEqual(['completeCommandRunsOnce']);
  });

  test('is accepted with a warm pool if a step completes the hook too', () => {
    expect(synthesizeWith({ warm: true, hookProps: { steps: [waitStep()] } })).toEqual([]);
  });
});

describe('instances in an isolated subnet', () => {
  const { DYNAMODB, S3 } = ec2.GatewayVpcEndpointAwsService;
  const { SSM, SSM_MESSAGES, EC2_MESSAGES } = ec2.InterfaceVpcEndpointAwsService;
  const isolated = (scope, subnetType = ec2.SubnetType.PRIVATE_ISOLATED) =>
    new ec2.Vpc(scope, 'Vpc', { maxAzs: 1, natGateways: 0, subnetConfiguration: [{ name: 'Inner', subnetType }] });

  function synthesizeIn(makeVpc, props = {}) {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Group', {
      vpc: makeVpc(stack),
      instanceType: new ec2.InstanceType('m7g.large'),
      machineImage: ec2.MachineImage.latestAmazonLinux2023(),
    });
    const upload = HookStep.uploadLogs({ bucket: new Bucket(stack, 'Logs'), paths: ['/var/log'] });
    new WorkLeases(stack, 'Leases', { autoScalingGroup, ...props }).drainHook.addStep(upload);
    return synthesize(stack);
  }

  test('fail synthesis, which names each service that they cannot reach', () => {
    const message = /Fleet\/Leases\/Drain\] Each instance of Fleet\/Group calls dynamodb, s3, ssm, ssmmessages, but/;
    expect(() => synthesizeIn(isolated)).toThrow(message);
    expect(() => synthesizeIn((stack) => isolated(new Stack(stack.node.root, 'Network')))).toThrow(message);
  });

  test.each([SSM_MESSAGES, EC2_MESSAGES])('pass with endpoints, $shortName among them', (messages) => {
    expect(synthesizeIn((stack) => {
      const vpc = isolated(stack);
      [DYNAMODB, S3].forEach((service, n) => vpc.addGatewayEndpoint(`Gateway${n}`, { service }));
      [SSM, messages].forEach((service) => vpc.addInterfaceEndpoint(service.shortName, { service }));
      return vpc;
    })).toEqual([]);
  });

  test('pass with skipNetworkCheck, as do those of a public subnet without it', () => {
    expect(synthesizeIn(isolated, { skipNetworkCheck: true })).toEqual([]);
    expect(synthesizeIn((stack) => isolated(stack, ec2.SubnetType.PUBLIC))).toEqual([]);
  });

  test('get a warning if the VPC is imported, or has a route that may lead to a proxy', () => {
    const attributes = { vpcId: 'vpc-1', availabilityZones: ['a'], isolatedSubnetIds: ['subnet-1'] };
    expect(synthesizeIn((stack) => ec2.Vpc.fromVpcAttributes(stack, 'Vpc', attributes))).toEqual(['networkUnknown']);
    expect(synthesizeIn((stack) => {
      const vpc = isolated(stack);
      const route = {
        routerType: ec2.RouterType.TRANSIT_GATEWAY,
        routerId: 'tgw-1',
        destinationCidrBlock: '10.9.0.0/16',
      };
      (vpc.isolatedSubnets[0] as ec2.Subnet).addRoute('Shared', route);
      return vpc;
    })).toEqual(['networkUnknown']);
  });
});
