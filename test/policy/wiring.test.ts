import * as path from 'node:path';
import { App, Aspects, CfnParameter, Duration, Fn, Stack, Tags } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { CfnRole } from 'aws-cdk-lib/aws-iam';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { CustomTerminationPolicy, Preference, Protection, Signal } from '../../src';
import { parseSettings } from '../../src/core/settings-variables';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { deployPolicy } from './harness';

const { TerminationPolicy } = autoscaling;
const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const PERMISSION = 'AWS::Lambda::Permission';
const VERSION = 'AWS::Lambda::Version';
const ROLE_STEP = 'Custom::AutoScalingServiceLinkedRole';
const ROLE = 'arn:aws:iam::111122223333:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling';

const only = (deployment, type) => deployment.properties(deployment.id(type));
const settingsOf = (deployment) => parseSettings<any>(deployment.policyFunction().environment);

function onL1(props = {}, policyProps = {}, change = (_group) => {}) {
  const stack = new Stack(new App(), 'Fleet');
  const autoScalingGroup = new autoscaling.CfnAutoScalingGroup(stack, 'Group', {
    minSize: '0',
    maxSize: '4',
    ...props,
  });
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, ...policyProps });
  change(autoScalingGroup);
  return Deployment.of(stack);
}

describe('the group', () => {
  test('waits for a permission on the very alias that it lists, and for all that the function needs', () => {
    const { deployment, fn } = deployPolicy();
    const [alias] = only(deployment, GROUP).TerminationPolicies;

    expect(alias).toMatch(new RegExp(`:function:${fn.logicalId}:live$`));
    expect(only(deployment, PERMISSION)).toEqual({
      Action: 'lambda:InvokeFunction',
      FunctionName: alias,
      Principal: ROLE,
    });
    const ours = Object.keys(deployment.template.Resources).filter((id) => /^(Policy|ScaleIn)/.test(id));
    expect([...deployment.dependencies(deployment.id(GROUP))]).toEqual(expect.arrayContaining(ours));
  });

  test('keeps the policies that it lists, after the alias', () => {
    const { stack, autoScalingGroup } = stackWithGroup({
      terminationPolicies: [TerminationPolicy.OLDEST_INSTANCE, TerminationPolicy.DEFAULT],
    });
    const policy = new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup });
    const deployment = Deployment.of(stack);
    expect(only(deployment, GROUP).TerminationPolicies).toEqual([
      deployment.resolve(stack.resolve(policy.policyArn)),
      'OldestInstance',
      'Default',
    ]);
  });

  test.each(Object.values(TerminationPolicy).filter((name) => name !== 'CustomLambdaFunction'))(
    'takes %s as a fallback',
    (name) => {
      const deployment = onL1({ terminationPolicies: ['NewestInstance'] }, { fallbackPolicies: [name] });
      expect(only(deployment, GROUP).TerminationPolicies.slice(1)).toEqual([name]);
    },
  );

  test('changes in nothing but its policies and what it waits for, so no instance is replaced', () => {
    const synth = (withPolicy) => {
      const { stack, autoScalingGroup } = stackWithGroup({ updatePolicy: autoscaling.UpdatePolicy.replacingUpdate() });
      if (withPolicy)
        new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.tagged('keep')] });
      return Deployment.of(stack).template.Resources;
    };
    const [before, after] = [synth(false), synth(true)];
    for (const resource of Object.values<any>(after).filter(({ Type }) => Type === GROUP)) {
      delete resource.Properties.TerminationPolicies;
      delete resource.DependsOn;
    }
    expect(Object.fromEntries(Object.keys(before).map((id) => [id, after[id]]))).toEqual(before);
  });

  test('may come from an included template, with conditions in its role and policies', () => {
    const stack = new Stack(new App(), 'Fleet');
    const included = new CfnInclude(stack, 'Old', { templateFile: path.join(__dirname, 'included-group.json') });
    new CustomTerminationPolicy(stack, 'Policy', {
      autoScalingGroup: included.getResource('Workers') as autoscaling.CfnAutoScalingGroup,
    });
    const deployment = Deployment.of(stack);

    expect(only(deployment, GROUP).TerminationPolicies).toEqual([
      expect.stringMatching(/:live$/),
      'OldestLaunchTemplate',
      'Default',
    ]);
    expect(only(deployment, PERMISSION).Principal).toEqual({ 'Fn::If': ['HasRole', `${ROLE}_own`, ROLE] });
    expect(deployment.template.Resources.Workers.DependsOn).toContain(deployment.id(PERMISSION));
    expect(deployment.ids(ROLE_STEP)).toHaveLength(1);
  });

  test('is left alone with attach: false', () => {
    const deployment = onL1({}, { attach: false });
    expect(deployment.template.Resources.Group).toEqual({ Type: GROUP, Properties: { MinSize: '0', MaxSize: '4' } });
    expect(only(deployment, PERMISSION).Principal).toBe(ROLE);
  });

  test('may be imported, and its weights are then read live', () => {
    const stack = new Stack(new App(), 'Fleet');
    const autoScalingGroup = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'workers');
    new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, attach: false });
    const deployment = Deployment.of(stack);
    const fn = deployment.function(deployment.id('AWS::Lambda::Function', /^Policy/));
    expect(parseSettings<any>(fn.environment).weights).toBe('live');
    expect(deployment.grantedActions(fn.logicalId)).toContain('autoscaling:DescribeAutoScalingGroups');
  });

  test('gives its weights, even when they are set later by an override', () => {
    const overrides = (weight) => (group) =>
      group.addPropertyOverride('MixedInstancesPolicy.LaunchTemplate.Overrides', [
        { InstanceType: 'c7g.large', WeightedCapacity: '2' },
        { InstanceType: 'c7g.xlarge', WeightedCapacity: weight },
      ]);
    expect(settingsOf(onL1({}, {}, overrides('4'))).weights).toEqual({ 'c7g.large': 2, 'c7g.xlarge': 4 });
    expect(settingsOf(onL1({}, {}, overrides({ Ref: 'AWS::NoValue' }))).weights).toBe('live');
    expect(settingsOf(onL1({ desiredCapacityType: 'vcpu' })).weights).toBe('live');
    expect(settingsOf(onL1()).weights).toBeUndefined();
  });

  test('may have its own name in a metric dimension, with no cycle', () => {
    const { deployment } = deployPolicy(({ autoScalingGroup }) => ({
      prefer: [Preference.lowest(Signal.metric({
        metricNamespace: 'CWAgent',
        metricName: 'mem_used_percent',
        dimensionsMap: { AutoScalingGroupName: autoScalingGroup.autoScalingGroupName, Tier: 'web' },
      }))],
    }));
    expect(settingsOf(deployment).signals[0]).toMatchObject({
      groupDimension: 'AutoScalingGroupName',
      dimensions: { Tier: 'web' },
    });
  });
});

describe('the service-linked role', () => {
  test('is named in whatever partition and account the stack lands in', () => {
    const { deployment } = deployPolicy();
    expect(JSON.stringify(deployment.template.Resources[deployment.id(PERMISSION)].Properties.Principal)).toMatch(
      /AWS::Partition.*AWS::AccountId/,
    );
    expect(JSON.stringify(deployment.template)).not.toContain('arn:aws:');
  });

  test('is the group\'s own, from a prop or a later override', () => {
    const own = onL1({ serviceLinkedRoleArn: `${ROLE}_own` });
    expect(only(own, PERMISSION).Principal).toBe(`${ROLE}_own`);
    expect(own.ids(ROLE_STEP)).toEqual([]);
    expect(
      only(
        onL1({}, {}, (group) => group.addPropertyOverride('ServiceLinkedRoleARN', `${ROLE}_late`)),
        PERMISSION,
      ).Principal,
    ).toBe(`${ROLE}_late`);
  });

  test('given to the policy is also the one that the group calls with', () => {
    const deployment = onL1({}, { serviceLinkedRoleArn: `${ROLE}_own` });
    expect([only(deployment, PERMISSION).Principal, only(deployment, GROUP).ServiceLinkedRoleARN]).toEqual([
      `${ROLE}_own`,
      `${ROLE}_own`,
    ]);
  });

  test('is ensured once in a stack, before every permission, unless turned off', () => {
    const deployment = onL1({}, {}, ({ stack }) => new CustomTerminationPolicy(stack, 'Other', {
      autoScalingGroup: new autoscaling.CfnAutoScalingGroup(stack, 'OtherGroup', { minSize: '0', maxSize: '1' }),
    }));
    expect(deployment.ids(PERMISSION).map((id) => deployment.dependencies(id).has(deployment.id(ROLE_STEP)))).toEqual([
      true,
      true,
    ]);
    expect(onL1({}, { ensureServiceLinkedRole: false }).ids(ROLE_STEP)).toEqual([]);
  });
});

describe('the version', () => {
  const DIGEST = 'Custom::ScaleInDigest';
  const withKey = (key) => deployPolicy({ protect: [Protection.tagged(key)] }).deployment;
  /** The provider's digest, and so the version, changes exactly when this does. */
  const digested = (deployment) => JSON.stringify(only(deployment, DIGEST).Values);

  test('and the function are both described by the digest, so Lambda never refuses to publish', () => {
    const { deployment, fn } = deployPolicy(({ stack }) => ({
      protect: [Protection.tagged('tier', { values: [new CfnParameter(stack, 'Tier').valueAsString] })],
    }), { Tier: 'x'.repeat(240) });
    expect(deployment.template.Resources[deployment.id(VERSION)].Properties.Description)
      .toEqual({ Ref: deployment.id(DIGEST) });
    expect(deployment.properties(fn.logicalId).Description).toContain(deployment.id(DIGEST));
  });

  test('gets a new logical id when a rule changes, while the alias and permission keep theirs', () => {
    const [before, after] = [withKey('keep'), withKey('hold')];
    const alias = after.id('AWS::Lambda::Alias');
    expect(after.id(VERSION)).not.toBe(before.id(VERSION));
    expect(after.template.Resources[alias].Properties.FunctionVersion)
      .toEqual({ 'Fn::GetAtt': [after.id(VERSION), 'Version'] });
    expect([alias, after.id(PERMISSION)]).toEqual([before.id('AWS::Lambda::Alias'), before.id(PERMISSION)]);
  });

  test('stays when the stack is given tags or an env, which leave the function as it was', () => {
    const deploy = (stackProps, change = (_stack) => {}) => {
      const { stack, autoScalingGroup } = stackWithGroup({}, stackProps);
      new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup });
      change(stack);
      const deployment = Deployment.of(stack);
      return [deployment.id(VERSION), only(deployment, VERSION), digested(deployment)];
    };
    const before = deploy({});
    expect(deploy({ env: { account: '111122223333', region: 'us-east-1' } })).toEqual(before);
    expect(deploy({}, (stack) => Tags.of(stack).add('team', 'ci'))).toEqual(before);
  });

  test('is replaced, under the same logical id, when the function changes and the rules do not', () => {
    const [before, after] = [deployPolicy().deployment, deployPolicy({ memorySize: 2048 }).deployment];
    expect(after.id(VERSION)).toBe(before.id(VERSION));
    expect(digested(after)).not.toBe(digested(before));
  });

  test('follows the ARN of its role, its log group and its network, which a deployment may replace', () => {
    const { deployment, fn } = deployPolicy(({ stack, vpc }) => {
      Aspects.of(stack).add({ visit: (node) => void (CfnRole.isCfnRole(node) && (node.path = '/team/')) });
      return { vpc, logGroup: new LogGroup(stack, 'Logs') };
    });
    const { Role, LoggingConfig, VpcConfig } = deployment.template.Resources[fn.logicalId].Properties;
    expect(deployment.template.Resources[deployment.id(DIGEST)].Properties.Values)
      .toContainEqual(expect.objectContaining({ Role, LoggingConfig, VpcConfig }));
  });

  test('is replaced when only a stack parameter in a rule changes', () => {
    const { deployment } = deployPolicy(({ stack }) => ({
      protect: [
        Protection.tagged(new CfnParameter(stack, 'Key').valueAsString),
        Protection.youngerThan(Duration.seconds(new CfnParameter(stack, 'Seconds', { type: 'Number' }).valueAsNumber)),
        Protection.tagged('tier', { values: Fn.split(',', new CfnParameter(stack, 'Tiers').valueAsString) }),
      ],
    }), { Key: 'keep', Seconds: '60', Tiers: 'gold' });
    const digests = [{}, { Key: 'hold' }, { Seconds: '90' }, { Tiers: 'gold,silver' }].map((change) => {
      const parameters = { Key: 'keep', Seconds: '60', Tiers: 'gold', ...change };
      const changed = new Deployment(deployment.template, deployment.directory, deployment.stackName, parameters);
      // The CDK turns a list into JSON with a custom resource of its own.
      const lists = changed
        .ids('AWS::CloudFormation::CustomResource')
        .concat(changed.ids('Custom::AWSCDKCfnJsonStringify'));
      return digested(changed) + JSON.stringify(lists.map((id) => changed.properties(id)));
    });
    expect(new Set(digests).size).toBe(4);
  });

  test('follows a value from another stack', () => {
    const { deployment } = deployPolicy(({ app }) => ({
      protect: [Protection.tagged(new CfnParameter(new Stack(app, 'Other'), 'Key').valueAsString)],
    }));
    expect(digested(deployment)).toContain('Fn::ImportValue');
  });
});

test('avoid is granted what protect is, and brings no default preference', () => {
  const [avoiding, protecting] = ['avoid', 'protect'].map((name) =>
    deployPolicy({ [name]: [Protection.tagged('leader')] }));
  expect(avoiding.deployment.statements(avoiding.fn.logicalId))
    .toEqual(protecting.deployment.statements(protecting.fn.logicalId));
  expect(settingsOf(avoiding.deployment).prefer).toEqual([]);
});

test('the function has three seconds and a log group that expires', () => {
  const { deployment, fn } = deployPolicy();
  const { Timeout, Runtime, LoggingConfig } = deployment.properties(fn.logicalId);
  expect([Timeout, Runtime]).toEqual([3, 'nodejs26.x']);
  expect(deployment.properties(LoggingConfig.LogGroup).RetentionInDays).toBe(30);
});

describe('the function\'s memory', () => {
  const memoryOf = (deployment) => deployment.properties(deployment.policyFunction().logicalId).MemorySize;
  const grows = (group) => new autoscaling.CfnScheduledAction(group.stack, 'Peak', {
    autoScalingGroupName: group.ref,
    maxSize: 400,
  });

  test.each<[string, string, (group: any) => unknown, number]>([
    ['fits a new account\'s cap for a maximum of 200', '200', () => {}, 512],
    ['gives a full vCPU for 201', '201', () => {}, 1769],
    ['gives a full vCPU if an override raises the maximum', '4', (g) => g.addPropertyOverride('MaxSize', '900'), 1769],
    ['gives a full vCPU if a scheduled action does', '4', grows, 1769],
    ['gives a full vCPU for a deploy-time maximum', Fn.importValue('Max'), () => {}, 1769],
  ])('%s', (_name, maxSize, change, memorySize) => {
    expect(memoryOf(onL1({ maxSize }, {}, change))).toBe(memorySize);
  });

  test('gives a full vCPU for a signal that uses TLS', () => {
    const signal = Signal.http({ port: 8443, path: '/jobs', tls: {} });
    expect(memoryOf(deployPolicy(({ vpc }) => ({ vpc, prefer: [Preference.lowest(signal)] })).deployment)).toBe(1769);
  });
});

test('a tag key with quotes and template syntax stays text, literal or from a parameter', () => {
  const key = 'a "b" \\ ${AWS::Region} \'c\'';
  expect(settingsOf(deployPolicy({ protect: [Protection.tagged(key)] }).deployment).signals[0].key).toBe(key);
  const { deployment } = deployPolicy(({ stack }) => ({ protect: [Protection.tagged(`team/${new CfnParameter(stack, 'Key').valueAsString}`)] }), { Key: key });
  expect(settingsOf(deployment).signals[0].key).toBe(`team/${key}`);
});
