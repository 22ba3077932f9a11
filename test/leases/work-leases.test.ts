import { App, Duration, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, WorkLeases } from '../../src';
import { parseSettings } from '../../src/core/settings-variables';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { leasedFleet } from './fleet';

const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const TABLE = 'AWS::DynamoDB::Table';
const machine = {
  instanceType: new ec2.InstanceType('m7g.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
};
const newRole = (stack: Stack, id = 'Role') =>
  new iam.Role(stack, id, { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
const warnings = (stack: Stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.stringLikeRegexp('cdk-scale-in:'))
    .map(({ entry }) => /cdk-scale-in:(\w+)/.exec(String(entry.data))![1]);

function withEverything(
  { stack, autoScalingGroup }: ReturnType<typeof stackWithGroup>,
  bucket: s3.IBucket,
  installClient: boolean,
) {
  const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup, installClient });
  leases.drainHook.addStep(HookStep.uploadLogs({ bucket, paths: ['/var/log/app'] }));
  leases.drainHook.grantComplete(autoScalingGroup.role);
  new LaunchHook(stack, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
  new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    protect: [Protection.leased(leases), Protection.tagged('keep')],
  });
}

describe('policy, both hooks, leases and instance grants on one group', () => {
  test('make no cycle, and all of them outlive the group, even when its role has a policy that names it', () => {
    const fleet = stackWithGroup();
    const { stack, autoScalingGroup } = fleet;
    withEverything(fleet, new s3.Bucket(stack, 'Logs'), true);
    new iam.Policy(stack, 'Own', {
      roles: [autoScalingGroup.role],
      statements: [
        new iam.PolicyStatement({
          actions: ['autoscaling:SetInstanceHealth'],
          resources: [autoScalingGroup.autoScalingGroupArn],
        }),
      ],
    });
    const deployment = Deployment.of(stack);
    const all = Object.keys(deployment.template.Resources);
    all.forEach((id) => deployment.dependencies(id));

    const outliving = deployment.dependencies(deployment.id(GROUP));
    const needed = [...all.filter((id) => /^(Leases|Ready|Policy)/.test(id)), ...deployment.ids('AWS::EC2::Route')];
    expect(needed).toEqual(
      expect.arrayContaining([deployment.id(TABLE), deployment.id('AWS::IAM::Policy', /^LeasesClient/)]),
    );
    expect(needed.filter((id) => !outliving.has(id))).toEqual([]);
  });

  test('leave the tags and the launch template of a running group as they were', () => {
    const [before, after] = [false, true].map((adding) => {
      const fleet = stackWithGroup({ updatePolicy: autoscaling.UpdatePolicy.rollingUpdate() });
      const bucket = new s3.Bucket(fleet.stack, 'Logs');
      if (adding) withEverything(fleet, bucket, false);
      const deployment = Deployment.of(fleet.stack);
      const { Resources } = deployment.template;
      const { TerminationPolicies, LifecycleHookSpecificationList, ...group }
        = Resources[deployment.id(GROUP)].Properties;
      expect(Boolean(TerminationPolicies && LifecycleHookSpecificationList)).toBe(adding);
      return [
        group,
        ...['AWS::EC2::LaunchTemplate', 'AWS::IAM::InstanceProfile'].map(
          (type) => Resources[deployment.id(type)].Properties,
        ),
      ];
    });
    expect(after).toEqual(before);
  });
});

describe('WorkLeases', () => {
  test('lets an instance read and write only its own item, and waits 48 hours by default', () => {
    const { stack, leases } = leasedFleet();
    const deployment = Deployment.of(stack);
    expect(deployment.statements(deployment.id('AWS::IAM::Role', /^Group/))).toEqual([{
      Effect: 'Allow',
      Action: ['dynamodb:GetItem', 'dynamodb:UpdateItem'],
      Resource: expect.stringMatching(`:table/${deployment.id(TABLE)}$`),
      Condition: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': ['${ec2:SourceInstanceARN}'] } },
    }]);
    expect(deployment.properties(deployment.id(TABLE)).TimeToLiveSpecification).toEqual({
      AttributeName: 'expires',
      Enabled: true,
    });
    expect(leases.drainHook.timeout.toHours()).toBe(48);
    expect(warnings(stack)).toEqual([]);
  });

  test('needs to be told the role of an imported group', () => {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
    expect(() => new WorkLeases(new Stack(new App(), 'Other'), 'Leases', { autoScalingGroup })).toThrow(
      /^Other\/Leases: .*Pass it as instanceRole/,
    );

    new WorkLeases(stack, 'Leases', {
      autoScalingGroup,
      instanceRole: newRole(stack),
      timeout: Duration.hours(2),
    }).addInstanceRole(newRole(stack, 'Second'));
    const deployment = Deployment.of(stack);
    expect(deployment.properties(deployment.id('AWS::IAM::Policy', /^LeasesClient/)).Roles).toHaveLength(2);
    expect(deployment.dependencies(deployment.id('AWS::AutoScaling::LifecycleHook'))).toContain(deployment.id(TABLE));
  });

  test.each([[true, []], [false, ['instanceRoleImmutable']]])('with an imported role whose mutable is %s, warns of %j', (mutable, expected) => {
    const { stack, autoScalingGroup } = stackWithGroup();
    new WorkLeases(stack, 'Leases', {
      autoScalingGroup,
      instanceRole: iam.Role.fromRoleName(stack, 'Imported', 'worker', { mutable }),
    });
    expect(warnings(stack)).toEqual(expected);
    const { Resources } = Deployment.of(stack).template;
    expect(
      Object.values<any>(Resources)
        .flatMap(({ DependsOn = [] }) => DependsOn)
        .filter((id) => !(id in Resources)),
    ).toEqual([]);
  });

  test.each(['Own', 'Other'])('is refused only if it is its own launch template that turns metadata off (%s)', (off) => {
    const { app, stack, vpc } = stackWithGroup();
    const [launchTemplate] = ['Own', 'Other'].map((id) => (
      new ec2.LaunchTemplate(stack, id, { ...machine, role: newRole(stack, `${id}Role`), httpEndpoint: id !== off })
    ));
    const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Workers', { vpc, launchTemplate });
    new WorkLeases(stack, 'Leases', { autoScalingGroup });
    if (off === 'Own') expect(() => app.synth()).toThrow('Fleet/Own/Resource turns instance metadata off');
    else expect(warnings(stack)).toEqual([]);
  });

  test('refuses a second drain hook, and the leases of another group', () => {
    const { stack, vpc, autoScalingGroup, leases } = leasedFleet();
    expect(() => new DrainHook(stack, 'Drain', { autoScalingGroup })).toThrow(/Fleet\/Leases\/Drain.*addStep/);
    const other = new autoscaling.AutoScalingGroup(stack, 'Other', { vpc, ...machine });
    expect(
      () =>
        new CustomTerminationPolicy(stack, 'OtherPolicy', {
          autoScalingGroup: other,
          protect: [Protection.leased(leases)],
        }),
    ).toThrow(
      'Fleet/OtherPolicy: the leases Fleet/Leases are those of the group Fleet/Group, so every instance of Fleet/Other would look idle.',
    );
  });
});

describe('installClient', () => {
  const install = (props: (stack: Stack) => Partial<autoscaling.AutoScalingGroupProps>) => {
    const { stack, vpc } = stackWithGroup();
    const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Workers', { vpc, ...props(stack) });
    const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup, installClient: true });
    return { stack, leases, deployment: Deployment.of(stack) };
  };
  const multipart = (text = '#!/bin/sh') => {
    const userData = new ec2.MultipartUserData();
    userData.addUserDataPart(ec2.UserData.custom(text), ec2.MultipartBody.SHELL_SCRIPT, true);
    return userData;
  };
  const template = (stack: Stack, id: string, userData?: ec2.UserData) =>
    new ec2.LaunchTemplate(stack, id, { ...machine, userData, role: newRole(stack, `${id}Role`) });

  test('adds the lines of installCommands() to a shell script or to the default part of multipart user data', () => {
    for (const userData of [undefined, ec2.UserData.custom('#!/usr/bin/env bash\nset -eu'), multipart()]) {
      const { stack, leases, deployment } = install(() => ({ ...machine, userData }));
      const { UserData }
        = deployment.template.Resources[deployment.id('AWS::EC2::LaunchTemplate', /^Workers/)].Properties
          .LaunchTemplateData;
      const text = deployment.resolve(JSON.parse(JSON.stringify(UserData), (_, value) => value['Fn::Base64'] ?? value));
      expect(text).toContain(deployment.resolve(stack.resolve(leases.installCommands().join('\n'))));
      expect(text).toContain(`${deployment.id(TABLE)} us-east-1 arn:aws:ec2:us-east-1:111122223333:instance/`);
      expect(warnings(stack)).toEqual([]);
    }
  });

  test.each([
    ['rolling', autoscaling.UpdatePolicy.rollingUpdate()],
    ['replacing', autoscaling.UpdatePolicy.replacingUpdate()],
  ])('warns that a %s update will replace instances for it', (_, updatePolicy) => {
    expect(warnings(install(() => ({ ...machine, updatePolicy })).stack)).toContain('installClientReplacesInstances');
  });

  test('warns when earlier user data already calls the client', () => {
    expect(
      warnings(
        install(() => ({ ...machine, userData: ec2.UserData.custom('#!/bin/sh\nscale-in-lease run -- work') })).stack,
      ),
    ).toEqual(['clientInstalledLate']);
  });

  test.each<[string, Parameters<typeof install>[0], RegExp]>([
    [
      'cloud-config',
      () => ({ ...machine, userData: ec2.UserData.custom('#cloud-config\npackages: [git]') }),
      /begins with "#cloud-config"/,
    ],
    [
      'a Python script',
      () => ({ ...machine, userData: ec2.UserData.custom('#!/usr/bin/python3') }),
      /where a shell script has/,
    ],
    [
      'Windows',
      () => ({ ...machine, machineImage: ec2.MachineImage.genericWindows({ 'us-east-1': 'ami-1' }) }),
      /runs Windows/,
    ],
    [
      'nearly full user data',
      () => ({ ...machine, userData: ec2.UserData.custom(`#!/bin/sh\n# ${'x'.repeat(11_000)}`) }),
      /EC2 allows 16384/,
    ],
    [
      'a part that fits only before it is encoded',
      () => ({ ...machine, userData: multipart(`#!/bin/sh\n# ${'x'.repeat(7000)}`) }),
      /EC2 allows 16384/,
    ],
    [
      'overrides with templates of their own',
      (stack) => ({
        mixedInstancesPolicy: {
          launchTemplate: template(stack, 'Main', ec2.UserData.forLinux()),
          launchTemplateOverrides: [
            { instanceType: machine.instanceType, launchTemplate: template(stack, 'Override') },
          ],
        },
      }),
      /has overrides with templates of their own/,
    ],
  ])('is refused for %s', (_, props, message) => {
    expect(() => install(props)).toThrow(message);
  });

  test.each([[true, true], [true, false], [false, true]])('is refused, as %s and %s, for two groups on one launch template', (...installs) => {
    const { stack, vpc } = stackWithGroup();
    const launchTemplate = template(stack, 'Shared', ec2.UserData.forLinux());
    const addLeases = (installClient, n) => new WorkLeases(stack, `Leases${n}`, {
      autoScalingGroup: new autoscaling.AutoScalingGroup(stack, `Group${n}`, { vpc, launchTemplate }),
      installClient,
    });
    expect(() => installs.forEach(addLeases)).toThrow(/Fleet\/Leases1: .* shares its launch template .* Fleet\/Leases0/);
  });

  test('is refused for an imported group', () => {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
    expect(
      () => new WorkLeases(stack, 'Leases', { autoScalingGroup, instanceRole: newRole(stack), installClient: true }),
    ).toThrow(/installCommands\(\)/);
  });
});

describe('stopping the worker', () => {
  const windows = { machineImage: ec2.MachineImage.genericWindows({ 'us-east-1': 'ami-1' }) };

  test.each(['stopCommand', 'resumeCommand'])('%s is refused where no agent would run it, and when blank', (name) => {
    expect(() => leasedFleet({ [name]: 'true' }, windows)).toThrow(`Fleet/Leases: ${name} is run by the lease agent, which needs Linux`);
    expect(() => leasedFleet({ [name]: ' ', installClient: true })).toThrow(`Fleet/Leases: ${name} is " "`);
    expect(() => leasedFleet({ [name]: 'true' }).app.synth()).toThrow(/nothing in this app installs that/);
  });

  test('stopCommand is accepted once installCommands() has been called', () => {
    const { stack, leases } = leasedFleet({ stopCommand: 'true' });
    leases.installCommands();
    expect(warnings(stack)).toEqual([]);
  });

  test('stopSteps run before the wait for leases, and added steps after it', () => {
    const { stack, leases } = leasedFleet({ stopSteps: [HookStep.runCommand(['pause'])] }, windows);
    leases.drainHook.addStep(HookStep.runDocument('Backup'));
    const deployment = Deployment.of(stack);
    const { steps } = parseSettings<any>(
      deployment.function(deployment.id('AWS::Lambda::Function', /Advance/)).environment,
    );
    expect(steps.map(({ kind, name }) => name ?? kind)).toEqual(['runCommand', 'awaitLeases', 'runDocument Backup']);
    expect(() => leasedFleet({ stopSteps: HookStep.runCommand(['pause']) as any })).toThrow('stopSteps must be a list');
  });

  test.each([
    [autoscaling.PoolState.RUNNING, undefined, ['noResumeCommand']],
    [autoscaling.PoolState.RUNNING, 'start', []],
    [autoscaling.PoolState.STOPPED, undefined, []],
  ])('with a %s pool that reuses instances and the resumeCommand %s, warns of %j', (poolState, resumeCommand, expected) => {
    const { stack, autoScalingGroup } = leasedFleet({ installClient: true, stopCommand: 'stop', resumeCommand });
    autoScalingGroup.addWarmPool({ poolState, reuseOnScaleIn: true });
    expect(warnings(stack)).toEqual(expected);
  });

  test('a pool whose reuse is decided at deployment counts as one that reuses', () => {
    const { stack, autoScalingGroup } = leasedFleet({ installClient: true, stopCommand: 'stop' });
    const pool = autoScalingGroup.addWarmPool({ poolState: autoscaling.PoolState.RUNNING });
    (pool.node.defaultChild as any).addPropertyOverride('InstanceReusePolicy.ReuseOnScaleIn', { Ref: 'Reuse' });
    expect(warnings(stack)).toEqual(['noResumeCommand']);
  });
});
