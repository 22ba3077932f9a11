import * as path from 'node:path';
import validate from 'asl-validator';
import { App, Duration, Lazy, NestedStack, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { FunctionHook } from 'aws-cdk-lib/aws-autoscaling-hooktargets';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Signal, WorkLeases } from '../../src';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { GROUP_TYPE, hooksOf, stackWithL1, THEIRS, waitStep } from './stacks';

const roleIn = (stack) => new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
const idsLike = (deployment, pattern) => Object.keys(deployment.template.Resources).filter((id) => pattern.test(id));
const awaitedByGroup = (deployment) => [...deployment.dependencies(deployment.id(GROUP_TYPE))];
const functionFor = (stack, environment) =>
  new lambda.Function(stack, 'Own', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('x'),
    environment,
  });

describe('a group with a policy and both hooks', () => {
  const build = (withUs: boolean) => {
    const { stack, vpc, autoScalingGroup } = stackWithGroup({
      minCapacity: 2,
      updatePolicy: autoscaling.UpdatePolicy.replacingUpdate(),
    });
    if (withUs) {
      new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup });
      new LaunchHook(stack, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
      const drain = new DrainHook(stack, 'Drain', {
        autoScalingGroup,
        vpc,
        steps: [HookStep.awaitSignal(Signal.http({ port: 8080, path: '/jobs' }), 0)],
      });
      drain.addStep(HookStep.runCommand(['stop-app']));
      drain.grantComplete(autoScalingGroup);
    }
    autoScalingGroup.addToRolePolicy(new iam.PolicyStatement({ actions: ['s3:GetObject'], resources: ['*'] }));
    vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
    return Deployment.of(stack);
  };
  let deployment: Deployment;
  beforeAll(() => void (deployment = build(true)));

  test('has them inline, with the default timeouts and results', () => {
    expect(deployment.ids('AWS::AutoScaling::LifecycleHook')).toEqual([]);
    expect(hooksOf(deployment)).toMatchObject([
      {
        LifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING',
        DefaultResult: 'ABANDON',
        HeartbeatTimeout: 900 + 300,
      },
      {
        LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
        DefaultResult: 'CONTINUE',
        HeartbeatTimeout: 3600 + 300,
      },
    ]);
  });

  test('has no cycle, and is outlived by every rule, handler, policy, route and endpoint', () => {
    const needed = ['AWS::EC2::Route', 'AWS::EC2::NatGateway', 'AWS::EC2::VPCEndpoint', 'AWS::IAM::Policy'].flatMap(
      (type) => deployment.ids(type),
    );
    expect(awaitedByGroup(deployment)).toEqual(
      expect.arrayContaining([...needed, ...idsLike(deployment, /^(Ready|Drain)/)]),
    );
  });

  test('keeps its tags and its launch template', () => {
    const before = build(false);
    const { LifecycleHookSpecificationList, TerminationPolicies, ...rest } = deployment.properties(
      deployment.id(GROUP_TYPE),
    );
    expect(rest).toEqual(before.properties(before.id(GROUP_TYPE)));
    const template = before.id('AWS::EC2::LaunchTemplate');
    expect(deployment.properties(template)).toEqual(before.properties(template));
  });

  test('has state machines that are valid States Language', () => {
    const verdicts = deployment
      .ids('AWS::StepFunctions::StateMachine')
      .map((id) => validate(JSON.parse(deployment.properties(id).DefinitionString)).errors);
    expect(verdicts).toEqual([[], []]);
  });
});

describe('a hook', () => {
  test('keeps its name whatever its settings, and has another in another stack or place', () => {
    const nameOf = (stackName, id, props = {}) => {
      const stack = new Stack(new App(), 'Fleet', { stackName });
      return new DrainHook(stack, id, { autoScalingGroup: stackWithL1({}, stack).autoScalingGroup, ...props })
        .lifecycleHookName;
    };
    // A new name would end every open drain of the users who upgrade.
    expect(nameOf('prod', 'Drain')).toMatchInlineSnapshot(`"prod-1ec852af9943"`);
    expect(nameOf('prod', 'Drain', { steps: [waitStep()], timeout: Duration.hours(9), onFailure: 'ABANDON' })).toBe(
      nameOf('prod', 'Drain'),
    );
    expect(new Set([nameOf('prod', 'Drain'), nameOf('test', 'Drain'), nameOf('prod', 'Other')]).size).toBe(3);
  });

  test('of 48 hours has the longest heartbeat timeout, and takes its first step late', () => {
    const { stack, autoScalingGroup } = stackWithL1();
    new DrainHook(stack, 'Drain', { autoScalingGroup, timeout: Duration.hours(48) }).addStep(waitStep());
    const [hook] = hooksOf(Deployment.of(stack));
    expect(hook.HeartbeatTimeout).toBe(7200);
    expect(JSON.parse(hook.NotificationMetadata)).toEqual({ cdkScaleIn: 1, timeout: 172_800, completedBy: 'steps' });
  });

  test('works in a nested stack', () => {
    const { stack, autoScalingGroup } = stackWithL1({}, new NestedStack(new Stack(new App(), 'Fleet'), 'Inner'));
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [waitStep()] });
    expect(JSON.stringify(Template.fromStack(stack).findResources(GROUP_TYPE))).toContain('"LifecycleHookName":{"Fn::Join":["",[{"Ref":"AWS::StackName"}');
  });

  test.each([
    ['a list', () => [THEIRS]],
    ['a lazy list', () => Lazy.any({ produce: () => [THEIRS] })],
  ])('joins the hooks that the group has as %s', (_, list) => {
    const { stack, autoScalingGroup } = stackWithL1({ lifecycleHookSpecificationList: list() });
    const ours = [
      new LaunchHook(stack, 'Ready', { autoScalingGroup }),
      new DrainHook(stack, 'Drain', { autoScalingGroup }),
    ];
    expect(hooksOf(Deployment.of(stack)).map(({ LifecycleHookName }) => LifecycleHookName)).toEqual([
      'theirs',
      ...ours.map((hook) => hook.lifecycleHookName),
    ]);
  });

  test('joins both branches of an included group\'s conditional list', () => {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = new CfnInclude(stack, 'Old', {
      templateFile: path.join(__dirname, 'included-group.json'),
    }).getResource('Workers') as autoscaling.CfnAutoScalingGroup;
    const { lifecycleHookName } = new DrainHook(stack, 'Drain', {
      autoScalingGroup,
      notificationTarget: new Queue(stack, 'Queue'),
    });
    const ours = {
      LifecycleHookName: lifecycleHookName,
      HeartbeatTimeout: 3600,
      NotificationTargetARN: expect.any(String),
      RoleARN: expect.any(String),
    };
    expect(hooksOf(Deployment.of(stack))).toMatchObject({
      'Fn::If': ['Audited', [{ LifecycleHookName: 'audit' }, ours], [ours]],
    });
  });

  test('on an imported group is a resource of its own, which waits for the rest, and its IAM names the group', () => {
    const stack = new Stack(new App(), 'Fleet');
    new DrainHook(stack, 'Drain', {
      autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers'),
      steps: [waitStep()],
    });
    const deployment = Deployment.of(stack);
    const hook = deployment.id('AWS::AutoScaling::LifecycleHook');
    expect(deployment.properties(hook)).toMatchObject({
      AutoScalingGroupName: 'workers',
      HeartbeatTimeout: 3900,
      DefaultResult: 'CONTINUE',
    });
    expect([...deployment.dependencies(hook), hook].sort()).toEqual(Object.keys(deployment.template.Resources).sort());
    expect(deployment.statements(deployment.id('AWS::Lambda::Function', /Advance/))).toContainEqual(
      expect.objectContaining({
        Resource: 'arn:aws:autoscaling:us-east-1:111122223333:autoScalingGroup:*:autoScalingGroupName/workers',
      }),
    );
  });

  test('on an imported group waits for what its steps and its leases need', () => {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
    new WorkLeases(stack, 'Leases', { autoScalingGroup, instanceRole: roleIn(stack) }).drainHook.addStep(
      HookStep.runCommand(['true']),
    );
    const deployment = Deployment.of(stack);
    const hook = deployment.id('AWS::AutoScaling::LifecycleHook');
    expect([...deployment.dependencies(hook), hook].sort()).toEqual(Object.keys(deployment.template.Resources).sort());
  });

  test('makes an L1 group wait for its instance role\'s policy, unless that policy refers to the group', () => {
    const awaits = (resourceOf) => {
      const { stack, autoScalingGroup } = stackWithL1();
      const instanceRole = roleIn(stack);
      new DrainHook(stack, 'Drain', { autoScalingGroup, instanceRole, steps: [HookStep.runCommand(['true'])] });
      instanceRole.addToPrincipalPolicy(
        new iam.PolicyStatement({
          actions: ['autoscaling:SetInstanceHealth'],
          resources: [resourceOf(autoScalingGroup)],
        }),
      );
      return awaitedByGroup(Deployment.of(stack)).some((id) => id.startsWith('RoleDefaultPolicy'));
    };
    expect([awaits(() => '*'), awaits((group) => group.attrAutoScalingGroupArn)]).toEqual([true, false]);
  });

  test('depends on nothing that the template lacks when the instance role is immutable', () => {
    const { stack, autoScalingGroup } = stackWithL1();
    const instanceRole = iam.Role.fromRoleName(stack, 'Role', 'theirs', { mutable: false });
    new DrainHook(stack, 'Drain', {
      autoScalingGroup,
      instanceRole,
      steps: [HookStep.runCommand(['true'])],
    }).grantComplete(instanceRole);
    const deployment = Deployment.of(stack);
    expect(Object.keys(deployment.template.Resources)).toEqual(
      expect.arrayContaining(deployment.template.Resources.Group.DependsOn),
    );
    expect(JSON.stringify(deployment.template)).not.toContain('theirs');
  });
});

describe('a hook without steps', () => {
  test('adds only the grant with which the instance completes it, and times out when told', () => {
    const { stack, autoScalingGroup } = stackWithGroup();
    autoScalingGroup.addUserData(
      new LaunchHook(stack, 'Ready', { autoScalingGroup, timeout: Duration.minutes(5) }).completeCommand(),
    );
    const deployment = Deployment.of(stack);
    const policy = deployment.id('AWS::IAM::Policy', /^Ready/);
    expect(idsLike(deployment, /^Ready/)).toEqual([policy]);
    expect(awaitedByGroup(deployment)).toContain(policy);
    expect(hooksOf(deployment)).toMatchObject([{ HeartbeatTimeout: 300 }]);
    const tags = { 'autoscaling:ResourceTag/aws:cloudformation:stack-id': deployment.stackId, 'autoscaling:ResourceTag/aws:cloudformation:logical-id': deployment.id(GROUP_TYPE) };
    expect(deployment.statements(deployment.id('AWS::IAM::Role'))).toMatchObject([
      { Action: 'autoscaling:DescribeAutoScalingInstances' },
      {
        Action: ['autoscaling:CompleteLifecycleAction', 'autoscaling:RecordLifecycleActionHeartbeat'],
        Condition: { StringEquals: tags },
      },
    ]);
  });

  test.each([
    ['topic', 'sns:Publish', (stack) => new Topic(stack, 'Target')],
    ['queue', 'sqs:SendMessage', (stack) => new Queue(stack, 'Target')],
    ['CDK target', 'sns:Publish', (stack, group) => new FunctionHook(functionFor(stack, { GROUP: group.ref }))],
  ])('shares one role and one %s with the group\'s other hook', (_, action, targetIn) => {
    const { stack, autoScalingGroup } = stackWithL1();
    const notificationTarget = targetIn(stack, autoScalingGroup);
    new LaunchHook(stack, 'Ready', { autoScalingGroup, notificationTarget, notificationMetadata: 'blue' });
    new DrainHook(stack, 'Drain', { autoScalingGroup, notificationTarget });
    const deployment = Deployment.of(stack);
    const [launch, drain] = hooksOf(deployment);
    const role = deployment.id('AWS::IAM::Role', /Notification/);
    expect(launch).toMatchObject({
      NotificationTargetARN: drain.NotificationTargetARN,
      RoleARN: drain.RoleARN,
      NotificationMetadata: 'blue',
    });
    expect(deployment.grantedActions(role)).toContain(action);
    expect(awaitedByGroup(deployment)).toContain(deployment.id('AWS::IAM::Policy', /Notification/));
  });

  test.each([
    ['a FunctionHook\'s function, permission and subscription', (stack, autoScalingGroup, fn) => {
      new LaunchHook(stack, 'Ready', { autoScalingGroup, notificationTarget: new FunctionHook(fn) });
    }],
    ['a queue\'s reader and its event source mapping', (stack, autoScalingGroup, fn) => {
      const queue = new Queue(stack, 'Queue', { enforceSSL: true });
      new DrainHook(stack, 'Drain', { autoScalingGroup, notificationTarget: queue }).grantComplete(fn);
      fn.addEventSource(new SqsEventSource(queue));
    }],
  ])('makes the group wait for %s', (_, wire) => {
    const { stack, autoScalingGroup } = stackWithL1();
    wire(stack, autoScalingGroup, functionFor(stack, {}));
    const deployment = Deployment.of(stack);
    expect([...awaitedByGroup(deployment), 'Group'].sort()).toEqual(Object.keys(deployment.template.Resources).sort());
  });

  test('on an imported group does not wait for a reader that waits for it', () => {
    const stack = new Stack(new App(), 'Fleet');
    const fn = functionFor(stack, {});
    const props = {
      autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers'),
      notificationTarget: new FunctionHook(fn),
    };
    fn.node.addDependency(new LaunchHook(stack, 'Ready', props), new DrainHook(stack, 'Drain', props));
    const deployment = Deployment.of(stack);
    const awaited = deployment
      .ids('AWS::AutoScaling::LifecycleHook')
      .flatMap((hook) => [...deployment.dependencies(hook)]);
    expect(awaited).toContain(deployment.id('AWS::SNS::Topic'));
    expect(awaited).not.toContain(deployment.id('AWS::Lambda::Function'));
  });

  test('can be completed by a function whose own policy refers to the group', () => {
    const { stack, autoScalingGroup } = stackWithL1();
    const fn = functionFor(stack, { GROUP: autoScalingGroup.ref });
    fn.addToRolePolicy(
      new iam.PolicyStatement({
        actions: ['autoscaling:SetDesiredCapacity'],
        resources: [autoScalingGroup.attrAutoScalingGroupArn],
      }),
    );
    new DrainHook(stack, 'Drain', { autoScalingGroup }).grantComplete(fn);
    const deployment = Deployment.of(stack);
    expect(awaitedByGroup(deployment)).toContain(deployment.id('AWS::IAM::Policy', /^Drain/));
    expect(deployment.grantedActions(deployment.id('AWS::Lambda::Function'))).toContain(
      'autoscaling:CompleteLifecycleAction',
    );
  });
});
