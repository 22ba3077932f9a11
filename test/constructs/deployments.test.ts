/** What a deployment does to a running fleet, as far as its two templates show. */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { App, Aspects, CfnCondition, Fn, RemovalPolicies, Stack } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, WorkLeases } from '../../src';
import { FEATURE_STACKS } from '../deploy/every-feature';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const POLICY = 'AWS::IAM::Policy';
const machine = {
  instanceType: new ec2.InstanceType('m7g.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
};

function newStack(): Stack {
  const context = { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true };
  return new Stack(new App({ context }), 'Fleet');
}

/** A group with a policy, leases and a launch hook. */
function addFleet(scope: Construct, vpc: ec2.IVpc, { groupId = 'Group', leasesId = 'Leases' } = {}) {
  const autoScalingGroup = new autoscaling.AutoScalingGroup(scope, groupId, { vpc, ...machine });
  const leases = new WorkLeases(scope, leasesId, { autoScalingGroup });
  const ready = new LaunchHook(scope, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080 })] });
  const protect = [Protection.leased(leases)];
  const policy = new CustomTerminationPolicy(scope, 'Policy', { autoScalingGroup, protect });
  return { autoScalingGroup, leases, ready, policy };
}

function deploy(ids = {}, change = (_fleet: ReturnType<typeof addFleet> & { stack: Stack }): unknown => undefined) {
  const stack = newStack();
  change({ stack, ...addFleet(stack, new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 }), ids) });
  return Deployment.of(stack);
}

const plain = deploy();
const idsOf = ({ template }: Deployment) => Object.keys(template.Resources);

describe('a group with a policy, leases and a launch hook', () => {
  test('takes 48 of our resources, of which a stack needs five only once', () => {
    const ours = idsOf(plain).filter((id) => !/^(Vpc|Group)/.test(id));
    expect(ours.length).toBeLessThanOrEqual(48);
    expect(ours.filter((id) => id.startsWith('ScaleIn'))).toHaveLength(5);
  });

  test('keeps the names of the first release for all that has state or history', () => {
    expect(idsOf(plain)).toEqual(expect.arrayContaining([
      'LeasesTableFEA91EF2',
      'LeasesDrainRunnerMachine7308BEF0',
      'LeasesDrainRunnerAdvanceFunction94EDEB04',
      'LeasesDrainRunnerAdvanceLogsA981E930',
      'LeasesDrainRunnerDispatchFunction30BA1390',
      'ReadyRunnerMachine38248001',
      'ReadyRunnerAdvanceFunction17420E44',
      'ReadyRunnerAdvanceLogs7730F506',
      'ReadyRunnerDispatchFunctionB377A13E',
      'PolicyAlias8B4F6CF9',
      'PolicyHandlerFunction6AA379D2',
      'PolicyHandlerLogs8488FA9C',
      'ScaleInProviderFunction09123F26',
      'ScaleInProviderLogsFE5564BF',
      'ScaleInServiceLinkedRole',
    ]));
    const hooks = plain.properties(plain.id(GROUP)).LifecycleHookSpecificationList;
    expect(hooks.map(({ LifecycleHookName }) => LifecycleHookName)).toEqual([
      'Fleet-690b6968e118',
      'Fleet-c4df73953f87',
    ]);
  });

  test('gives no policy a name that the first release gave another, whose deletion would take it off the role', () => {
    const released = {
      LeasesClient732AED6B: 'FleetLeases099D458F',
      ReadyStepsInstancePolicyEED675A5: 'FleetReadyD172EA9FSteps',
      ...Object.fromEntries([
        'LeasesDrainRunnerAdvanceRoleDefaultPolicy8582B465',
        'LeasesDrainRunnerDispatchRoleDefaultPolicy82FD3F4A',
        'ReadyRunnerAdvanceRoleDefaultPolicyAA4FF22D',
        'ReadyRunnerDispatchRoleDefaultPolicy4FB4106E',
        'ScaleInProviderRoleDefaultPolicyF0A78411',
      ].map((id) => [id, id])),
    };
    const deleted = Object.entries(released).filter(([id]) => !idsOf(plain).includes(id)).map(([, name]) => name);
    expect(deleted).toHaveLength(7);
    expect(plain.ids(POLICY).filter((id) => deleted.includes(plain.properties(id).PolicyName))).toEqual([]);
  });
});

describe('renaming the group', () => {
  const withGrants = ({ stack, leases, ready }) => {
    leases.drainHook.addStep(HookStep.uploadLogs({ bucket: new s3.Bucket(stack, 'Logs'), paths: ['/var/log'] }));
    ready.completeCommand();
  };
  const [before, after] = [deploy({}, withGrants), deploy({ groupId: 'Renamed' }, withGrants)];
  const kept = before.ids(POLICY).filter((id) => id in after.template.Resources);
  const deleted = before.ids(POLICY).filter((id) => !kept.includes(id));

  test('changes no policy under the old group', () => {
    expect(kept.map((id) => after.properties(id))).toEqual(kept.map((id) => before.properties(id)));
  });

  test('makes the old group wait for each of the others directly, since nothing between them is deleted', () => {
    expect(before.template.Resources[before.id(GROUP)].DependsOn).toEqual(expect.arrayContaining(deleted));
  });

  test('deletes the others only after the old group, and gives their successors other names', () => {
    expect(deleted).toHaveLength(8);
    expect([...before.dependencies(before.id(GROUP))]).toEqual(expect.arrayContaining(deleted));
    const names = after.ids(POLICY).map((id) => after.properties(id).PolicyName);
    expect(deleted.filter((id) => names.includes(before.properties(id).PolicyName))).toEqual([]);
  });

  test('replaces no policy if the group keeps its logical id by a later override', () => {
    const pinned = deploy({ groupId: 'Renamed' }, ({ autoScalingGroup }) =>
      (autoScalingGroup.node.defaultChild as autoscaling.CfnAutoScalingGroup).overrideLogicalId(plain.id(GROUP)));
    expect(pinned.ids(POLICY)).toEqual(plain.ids(POLICY));
  });

  test('does not trip the guard of the leases', () => {
    expect(guardOf(after).Name).not.toBe(guardOf(before).Name);
  });
});

function guardOf(deployment: Deployment) {
  const id = deployment.id('AWS::SSM::Parameter');
  return { id, ...deployment.properties(id) };
}

test('renaming WorkLeases makes a second resource of one name, for which the table and the group wait', () => {
  const renamed = deploy({ leasesId: 'Renamed' });
  const guard = guardOf(renamed);
  expect(guard.id).not.toBe(guardOf(plain).id);
  expect(guard.Name).toBe(guardOf(plain).Name);
  expect(guard.Name).toMatch(/^[\w./-]+WorkLeases-was-renamed-or-moved[\w.-]+$/);
  const changed = [renamed.id('AWS::DynamoDB::Table'), renamed.id(GROUP), renamed.policyFunction().logicalId];
  expect(changed.filter((id) => !renamed.dependencies(id).has(guard.id))).toEqual([]);
});

test('removing the last attached policy leaves the provider its grants until that policy is off the group', () => {
  const stack = newStack();
  const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
  new CustomTerminationPolicy(stack, 'Other', { autoScalingGroup, attach: false });
  const after = Deployment.of(stack);
  expect(after.ids('Custom::ScaleInPolicyDetachment')).toEqual([]);
  expect(after.id(POLICY, /^ScaleInProvider/)).not.toBe(plain.id(POLICY, /^ScaleInProvider/));
});

test('with roles that are made beforehand, no IAM resource is left, and the report lists every grant', () => {
  const build = (stack: Stack) => {
    const { leases, ready } = addFleet(stack, new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 }));
    leases.drainHook.addStep(HookStep.uploadLogs({ bucket: new s3.Bucket(stack, 'Logs'), paths: ['/var/log'] }));
    ready.completeCommand();
    return stack;
  };
  const ordinary = build(newStack());
  const roles = ordinary.node.findAll().filter((construct) => construct instanceof iam.Role);
  const stack = newStack();
  iam.Role.customizeRoles(stack, {
    usePrecreatedRoles: Object.fromEntries(roles.map(({ node }) => [node.path, node.addr])),
  });
  const customized = Deployment.of(build(stack));
  expect([...customized.ids(POLICY), ...customized.ids('AWS::IAM::Role')]).toEqual([]);

  const report = JSON.parse(fs.readFileSync(path.join(customized.directory, 'iam-policy-report.json'), 'utf8'));
  const actionsFor = (rolePath: string) => report.roles.find(({ roleConstructPath }) => roleConstructPath === rolePath)
    .identityPolicyStatements.flatMap(({ Action }) => Action);
  for (const { node } of roles) {
    const id = ordinary.resolve((node.defaultChild as iam.CfnRole).logicalId);
    expect([node.path, [...new Set(actionsFor(node.path))].sort()])
      .toEqual([node.path, Deployment.of(ordinary).grantedActions(id)]);
  }
});

describe('the grant for Systems Manager', () => {
  test('keeps patching and inventory working, as the default host management policy does', () => {
    expect(plain.grantedActions(plain.id('AWS::IAM::Role', /^Group/)))
      .toEqual(expect.arrayContaining(['ssm:PutInventory', 'ssm:GetDeployablePatchSnapshotForInstance']));
  });

  test('can be left out, and the hook then needs no role', () => {
    const stack = newStack();
    const autoScalingGroup = new autoscaling.CfnAutoScalingGroup(stack, 'Group', { minSize: '0', maxSize: '1' });
    const steps = [HookStep.runCommand(['true'])];
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps, grantSystemsManager: false });
    expect(JSON.stringify(Deployment.of(stack).template)).not.toContain('UpdateInstanceInformation');
  });
});

describe('the group waits for an endpoint', () => {
  const service = ec2.GatewayVpcEndpointAwsService.S3;
  const isAwaited = (add: (fleet: ReturnType<typeof stackWithGroup>) => void) => {
    const fleet = stackWithGroup();
    new DrainHook(fleet.stack, 'Drain', {
      autoScalingGroup: fleet.autoScalingGroup,
      steps: [HookStep.runCommand(['true'])],
    });
    add(fleet);
    fleet.app.synth({ force: true });
    const deployment = Deployment.of(fleet.stack);
    return deployment.dependencies(deployment.id(GROUP)).has(deployment.id('AWS::EC2::VPCEndpoint'));
  };

  test.each<[string, Parameters<typeof isAwaited>[0]]>([
    ['after something has read its dependencies', ({ autoScalingGroup, vpc }) => {
      expect(autoScalingGroup.node.defaultChild!.node.dependencies).not.toEqual([]);
      vpc.addGatewayEndpoint('S3', { service });
    }],
    ['after a first synthesis', ({ app, vpc }) => {
      app.synth();
      vpc.addGatewayEndpoint('S3', { service });
    }],
    ['by an Aspect, after another has read every construct\'s dependencies', ({ stack, vpc }) => {
      Aspects.of(stack).add({ visit: ({ node }) => void node.dependencies });
      const last = new Construct(stack, 'Last');
      Aspects.of(last).add({ visit: () => void vpc.addGatewayEndpoint('S3', { service }) }, { priority: 2000 });
    }],
    ['under the group\'s own condition', ({ stack, vpc, autoScalingGroup }) => {
      const condition = new CfnCondition(stack, 'Wanted', { expression: Fn.conditionEquals(stack.region, 'a') });
      for (const { node } of [autoScalingGroup, vpc.addGatewayEndpoint('S3', { service })]) {
        (node.defaultChild as ec2.CfnVPCEndpoint).cfnOptions.condition = condition;
      }
    }],
  ])('that is added %s', (_name, add) => {
    expect(isAwaited(add)).toBe(true);
  });
});

describe('a policy or a hook', () => {
  test('can be granted to and connected from, even before the hook has a step', () => {
    const { stack, vpc, autoScalingGroup } = stackWithGroup();
    const bucket = new s3.Bucket(stack, 'Bucket');
    const database = new ec2.SecurityGroup(stack, 'Database', { vpc });
    const hook = new DrainHook(stack, 'Drain', { autoScalingGroup, vpc });
    for (const construct of [hook, new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, vpc })]) {
      bucket.grantRead(construct);
      database.connections.allowFrom(construct, ec2.Port.POSTGRES);
    }
    hook.addStep(HookStep.runCommand(['true']));

    const deployment = Deployment.of(stack);
    for (const id of deployment.ids('AWS::Lambda::Function', /Advance|^Policy/)) {
      expect(deployment.grantedActions(id)).toContain('s3:GetObject*');
    }
    expect(
      deployment.ids('AWS::EC2::SecurityGroupIngress').map((id) => deployment.properties(id).SourceSecurityGroupId),
    ).toEqual([expect.stringMatching(/^DrainRunnerAdvance/), expect.stringMatching(/^PolicyHandler/)]);
  });

  test.each(['policy', 'ready'])('has no connections outside a VPC, and cannot be granted the group (%s)', (name) => {
    expect(() => deploy({}, (fleet) => fleet[name].connections)).toThrow(/Fleet\/\w+: .*Give it a vpc/);
    expect(() => deploy({}, (fleet) => iam.Grant.addToPrincipal({
      grantee: fleet[name],
      actions: ['autoscaling:SetInstanceHealth'],
      resourceArns: [fleet.autoScalingGroup.autoScalingGroupArn],
    }))).toThrow(/DefaultPolicy\/Resource refers to the group .* dependency cycle/);
  });
});

describe('the permissions page', () => {
  const page = fs.readFileSync(path.join(__dirname, '../../docs/permissions-and-cost.md'), 'utf8');

  test('lists every action that is granted, and no other', () => {
    // In a row, an action without a prefix belongs to the service of the one before it.
    const listed = page.split('\n').filter((line) => line.startsWith('|')).flatMap((row) => {
      let service;
      return [...row.matchAll(/`(?:([a-z0-9]+):)?([A-Z]\w+)`/g)].flatMap(([, prefix, action]) => {
        service = prefix ?? service;
        return service ? `${service}:${action}` : [];
      });
    });
    const stack = FEATURE_STACKS['every feature, under a permissions boundary']();
    const { drainHook } = stack.node.findChild('Leases') as WorkLeases;
    const bucket = new s3.Bucket(stack, 'Encrypted', { encryption: s3.BucketEncryption.KMS });
    drainHook.addStep(HookStep.uploadLogs({ bucket, paths: ['/var/log'] }));
    const cluster = eks.Cluster.fromClusterAttributes(stack, 'Kubernetes', { clusterName: 'main' });
    drainHook.addStep(HookStep.drainKubernetes(cluster, { grantAccess: false }));
    const deployment = Deployment.of(stack);
    const granted = deployment.ids(POLICY, /^(Leases|Launch|Policy|ScaleIn)/)
      .flatMap((id) => deployment.properties(id).PolicyDocument.Statement)
      .map(({ Action }) => [Action].flat())
      // The page names AWS's managed policy for these.
      .flatMap((actions) => (actions.includes('ssm:UpdateInstanceInformation') ? [] : actions));
    expect(new Set(listed)).toEqual(new Set(granted));
  });

  test('says how many resources a group takes, and how many groups fit in a stack', () => {
    const threeZones = newStack();
    new ec2.Vpc(threeZones, 'Vpc', { availabilityZones: ['a', 'b', 'c'] });
    const spare = 500 - idsOf(Deployment.of(threeZones)).length - 5 - 1;
    const alarmed = deploy({}, ({ policy, leases, ready }) => [policy, leases, ready].map((each) => each.addAlarms()));
    const count = (deployment, pattern) => idsOf(deployment).filter((id) => pattern.test(id)).length;
    const ours = [count(plain, /^Policy/), ...[plain, alarmed].map((each) => count(each, /^(Policy|Leases|Ready)/))];
    for (const each of ours) expect(page).toContain(`| ${each} | ${Math.floor(spare / (each + count(plain, /^Group/)))} |`);
  });
});

test('a role that refers to the group can be given grantComplete() with no cycle', () => {
  const deployment = deploy({}, ({ stack, autoScalingGroup, ready }) => {
    const resources = [autoScalingGroup.autoScalingGroupArn];
    const statements = [new iam.PolicyStatement({ actions: ['autoscaling:SetInstanceProtection'], resources })];
    ready.grantComplete(new iam.Role(stack, 'Reader', {
      assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
      inlinePolicies: { Own: new iam.PolicyDocument({ statements }) },
    }));
  });
  expect(deployment.dependencies(deployment.id(POLICY, /^ReadyComplete/))).toContain(deployment.id(GROUP));
});

test('the rename guard goes with its stack, even if all else is retained', () => {
  const deployment = deploy({}, ({ stack }) => RemovalPolicies.of(stack).retain());
  const policyOf = (type: string) => deployment.template.Resources[deployment.id(type)].DeletionPolicy;
  expect([policyOf(GROUP), policyOf('AWS::SSM::Parameter')]).toEqual(['Retain', 'Delete']);
});

test('a secret that an Aspect gives the function does not reach the custom resource that digests it', () => {
  const secret = '{{resolve:secretsmanager:token}}';
  const visit = (node) => node instanceof lambda.Function && node.addEnvironment('TOKEN', secret);
  const deployment = deploy({}, ({ stack }) => Aspects.of(stack).add({ visit }));
  expect(deployment.policyFunction().environment.TOKEN).toBe(secret);
  expect(JSON.stringify(deployment.properties(deployment.id('Custom::ScaleInDigest')))).not.toContain('{{resolve:');
});

test('an app with a policy on an imported group can be synthesized twice', () => {
  const context = { '@aws-cdk/aws-iam:minimizePolicies': true, '@aws-cdk/core:aspectStabilization': true };
  const app = new App({ context });
  const stack = new Stack(app, 'Fleet');
  const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, attach: false });
  const templateOf = () => app.synth({ force: true }).getStackArtifact(stack.artifactId).template;
  expect(templateOf()).toEqual(templateOf());
});
