import { App, CfnCondition, Fn, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import { CustomTerminationPolicy, DrainHook, HookStep, Protection, Signal } from '../../src';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const busy = (props = {}) => Signal.http({ port: 8080, path: '/jobs', ...props });
const { AUTOSCALING, CLOUDFORMATION, CLOUDWATCH_MONITORING, EC2 } = ec2.InterfaceVpcEndpointAwsService;

const isolatedVpc = (stack: Stack) =>
  new ec2.Vpc(stack, 'Vpc', {
    maxAzs: 2,
    subnetConfiguration: [{ name: 'Inner', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
  });

function policyIn<Vpc extends ec2.IVpc>(makeVpc: (stack: Stack) => Vpc, props: any = {}) {
  const stack = new Stack(new App(), 'Fleet');
  const vpc = makeVpc(stack);
  const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Group', {
    vpc,
    instanceType: new ec2.InstanceType('m7g.large'),
    machineImage: ec2.MachineImage.latestAmazonLinux2023(),
  });
  new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    vpc,
    protect: [Protection.above(busy(), 0)],
    ...(typeof props === 'function' ? props(vpc) : props),
  });
  const addEndpoints = (services, options = {}) =>
    services.map((service) => vpc.addInterfaceEndpoint(service.shortName, { service, ...options }));
  return { stack, vpc, addEndpoints, deploy: () => Deployment.of(stack) };
}

describe('the network check', () => {
  test('names every service that an isolated subnet cannot reach, and the fix', () => {
    expect(policyIn(isolatedVpc).deploy)
      .toThrow(/Fleet\/Policy\] The function calls autoscaling, cloudformation, ec2, but its subnet Fleet\/Vpc\/InnerSubnet1 has no NAT.*skipNetworkCheck/);
  });

  test('counts endpoints that are added later, by their own names, and only with private DNS', () => {
    const { addEndpoints, deploy } = policyIn(isolatedVpc, {
      protect: [Protection.above(busy(), 0), Protection.above(Signal.cpuUtilization(), 50)],
    });
    addEndpoints([AUTOSCALING, CLOUDWATCH_MONITORING, ec2.InterfaceVpcEndpointAwsService.EC2_MESSAGES]);
    addEndpoints([CLOUDFORMATION], { privateDnsEnabled: false });
    expect(deploy).toThrow('The function calls cloudformation, ec2, but');
  });

  test('passes with an endpoint for each service, and the group then waits for them', () => {
    const { addEndpoints, deploy } = policyIn(isolatedVpc);
    addEndpoints([AUTOSCALING, CLOUDFORMATION, EC2]);
    const deployment = deploy();
    expect(
      deployment.ids('AWS::EC2::VPCEndpoint').filter((id) => deployment.dependencies(deployment.id(GROUP)).has(id)),
    ).toHaveLength(3);
  });

  test('does not count the endpoints of another VPC', () => {
    const { stack, deploy } = policyIn(isolatedVpc);
    new ec2.Vpc(stack, 'Other').addInterfaceEndpoint('Ec2', { service: EC2 });
    expect(deploy).toThrow('autoscaling, cloudformation, ec2, but');
  });

  test('finds endpoints and NAT in another stack', () => {
    const elsewhere = (stack: Stack) => new Stack(stack.node.root, 'Network');
    const withEndpoints = policyIn((stack) => isolatedVpc(elsewhere(stack)));
    withEndpoints.addEndpoints([AUTOSCALING, CLOUDFORMATION]);
    expect(withEndpoints.deploy).toThrow('The function calls ec2, but');
    expect(policyIn((stack) => new ec2.Vpc(elsewhere(stack), 'Vpc')).deploy).not.toThrow();
  });

  test('takes a default route to a transit gateway for a way out', () => {
    const { vpc, deploy } = policyIn(isolatedVpc);
    for (const subnet of vpc.isolatedSubnets)
      (subnet as ec2.Subnet).addRoute('Out', { routerType: ec2.RouterType.TRANSIT_GATEWAY, routerId: 'tgw-0123' });
    expect(deploy).not.toThrow();
  });

  test('is not fooled by a private subnet that has no NAT', () => {
    const subnetConfiguration = [{ name: 'Inner', subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS }];
    expect(policyIn((stack) => new ec2.Vpc(stack, 'Vpc', { natGateways: 0, subnetConfiguration })).deploy).toThrow(
      'has no NAT',
    );
  });

  test('can be skipped', () => {
    expect(policyIn(isolatedVpc, { skipNetworkCheck: true }).deploy).not.toThrow();
  });

  test.each([
    ['privateSubnetIds', 0],
    ['isolatedSubnetIds', 1],
  ])('gives an imported VPC with %s %d warnings', (kind, count) => {
    const { stack } = policyIn((scope) =>
      ec2.Vpc.fromVpcAttributes(scope, 'Vpc', {
        vpcId: 'vpc-1',
        availabilityZones: ['a', 'b'],
        [kind]: ['subnet-1', 'subnet-2'],
      }));
    expect(
      Annotations.fromStack(stack).findWarning('/Fleet/Policy', Match.stringLikeRegexp('networkUnknown')),
    ).toHaveLength(count);
  });
});

test('the group waits for no endpoint that refers to it or is conditional', () => {
  const { stack, vpc, autoScalingGroup } = stackWithGroup();
  new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [HookStep.runCommand(['true'])] });
  const [plain, referring, conditional] = [EC2, AUTOSCALING, CLOUDFORMATION].map((service) =>
    vpc.addInterfaceEndpoint(service.shortName, { service }));
  referring.addToPolicy(
    new iam.PolicyStatement({
      principals: [new iam.AnyPrincipal()],
      actions: ['*'],
      resources: [autoScalingGroup.autoScalingGroupArn],
    }),
  );
  plain.connections.allowDefaultPortFrom(autoScalingGroup);
  (conditional.node.defaultChild as ec2.CfnVPCEndpoint).cfnOptions.condition = new CfnCondition(stack, 'Never', {
    expression: Fn.conditionEquals(1, 2),
  });

  const deployment = Deployment.of(stack);
  const waitedFor = deployment.dependencies(deployment.id(GROUP));
  expect(deployment.ids('AWS::EC2::VPCEndpoint').filter((id) => waitedFor.has(id))).toEqual([
    deployment.id('AWS::EC2::VPCEndpoint', /ec2/),
  ]);
  expect(
    [...deployment.ids('AWS::EC2::Route'), deployment.id('AWS::EC2::SecurityGroupIngress')].filter(
      (id) => !waitedFor.has(id),
    ),
  ).toEqual([]);
});

describe('the security group rule', () => {
  const rulesOf = (deployment: Deployment) =>
    deployment.ids('AWS::EC2::SecurityGroupIngress').map((id) => deployment.properties(id));

  test('admits each function on that port alone, and outlives the group', () => {
    const { stack, vpc, autoScalingGroup } = stackWithGroup();
    new CustomTerminationPolicy(stack, 'Policy', {
      autoScalingGroup,
      vpc,
      protect: [Protection.above(busy(), 0), Protection.above(busy({ path: '/b' }), 0)],
    });
    new DrainHook(stack, 'Drain', { autoScalingGroup, vpc, steps: [HookStep.awaitSignal(busy(), 0)] });
    const deployment = Deployment.of(stack);
    Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('Egress'));
    expect(rulesOf(deployment)).toMatchObject(['Policy', 'Drain'].map((name) => ({
      GroupId: expect.stringMatching(/^GroupInstanceSecurityGroup/),
      SourceSecurityGroupId: expect.stringMatching(`^${name}`),
      IpProtocol: 'tcp',
      FromPort: 8080,
      ToPort: 8080,
    })));
    expect([...deployment.dependencies(deployment.id(GROUP))]).toEqual(
      expect.arrayContaining(deployment.ids('AWS::EC2::SecurityGroupIngress')),
    );
  });

  test('lands in this stack when the function\'s security group is in another, and opens that group\'s way out', () => {
    const { deploy } = policyIn((scope) => new ec2.Vpc(new Stack(scope.node.root, 'Network'), 'Vpc'), (vpc) => ({
      securityGroups: [new ec2.SecurityGroup(vpc.stack, 'Closed', { vpc, allowAllOutbound: false })],
    }));
    expect(['Ingress', 'Egress'].map((kind) => deploy().ids(`AWS::EC2::SecurityGroup${kind}`).length)).toEqual([1, 1]);
  });

  test.each([[true, 1, 0], [false, 0, 1]])('with instanceSecurityGroup %s, an imported group gets %d rules and %d warnings', (isGiven, rules, warnings) => {
    const { stack, vpc } = stackWithGroup();
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Imported', 'workers');
    const instanceSecurityGroup = isGiven
      ? ec2.SecurityGroup.fromSecurityGroupId(stack, 'Theirs', 'sg-0123')
      : undefined;
    new CustomTerminationPolicy(stack, 'Policy', {
      autoScalingGroup,
      attach: false,
      vpc,
      protect: [Protection.above(busy({ instanceSecurityGroup }), 0)],
    });
    expect(rulesOf(Deployment.of(stack))).toHaveLength(rules);
    expect(
      Annotations.fromStack(stack).findWarning('/Fleet/Policy', Match.stringLikeRegexp('httpSecurityGroupUnknown')),
    ).toHaveLength(warnings);
  });
});
