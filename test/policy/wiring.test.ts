import * as path from 'node:path';
import { App, CfnParameter, Duration, Fn, Stack, Tags } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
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
  const autoScalingGroup = new autoscaling.CfnAutoScalingGroup(stack, 'Group', { minSize: '0', maxSize: '4', ...props });
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, ...policyProps });
  change(autoScalingGroup);
  return Deployment.of(stack);
}

describe('the group', () => {
  test('waits for a permission on the very alias that it lists, and for all that the function needs', () => {
    const { deployment, fn } = deployPolicy();
    const [alias] = only(deployment, GROUP).TerminationPolicies;

    expect(alias).toMatch(new RegExp(`:function:${fn.logicalId}:live$`));
    expect(only(deployment, PERMISSION)).toEqual({ Action: 'lambda:InvokeFunction', FunctionName: alias, Principal: ROLE });
    const ours = Object.keys(deployment.template.Resources).filter((id) => /^(Policy|ScaleIn)/.test(id));
    expect([...deployment.dependencies(deployment.id(GROUP))]).toEqual(expect.arrayContaining(ours));
  });

  test('keeps the policies that it lists, after the alias', () => {
    const { stack, autoScalingGroup } = stackWithGroup({ terminationPolicies: [TerminationPolicy.OLDEST_INSTANCE, TerminationPolicy.DEFAULT] });
    const policy = new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup });
    const deployment = Deployment.of(stack);
    expect(only(deployment, GROUP).TerminationPolicies).toEqual([deployment.resolve(stack.resolve(policy.policyArn)), 'OldestInstance', 'Default']);
  });

  test.each(Object.values(TerminationPolicy).filter((name) => name !== 'CustomLambdaFunction'))('takes %s as a fallback', (name) => {
    const deployment = onL1({ terminationPolicies: ['NewestInstance'] }, { fallbackPolicies: [name] });
    expect(only(deployment, GROUP).TerminationPolicies.slice(1)).toEqual([name]);
  });

  test('changes in nothing but its policies and what it waits for, so no instance is replaced', () => {
    const synth = (withPolicy) => {
      const { stack, autoScalingGroup } = stackWithGroup({ updatePolicy: autoscaling.UpdatePolicy.replacingUpdate() });
      if (withPolicy) new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.tagged('keep')] });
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
    new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup: included.getResource('Workers') as autoscaling.CfnAutoScalingGroup });
    const deployment = Deployment.of(stack);

    expect(only(deployment, GROUP).TerminationPolicies).toEqual([expect.stringMatching(/:live$/), 'OldestLaunchTemplate', 'Default']);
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
    const overrides = (weight) => (group) => group.addPropertyOverride('MixedInstancesPolicy.LaunchTemplate.Overrides', [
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
    expect(settingsOf(deployment).signals[0]).toMatchObject({ groupDimension: 'AutoScalingGroupName', dimensions: { Tier: 'web' } });
  });
});

describe('the service-linked role', () => {
  test('is named in whatever partition and account the stack lands in', () => {
    const { deployment } = deployPolicy();
    expect(JSON.stringify(deployment.template.Resources[deployment.id(PERMISSION)].Properties.Principal)).toMatch(/AWS::Partition.*AWS::AccountId/);
    expect(JSON.stringify(deployment.template)).not.toContain('arn:aws:');
  });

  test('is the group\'s own, from a prop or a later override', () => {
    const own = onL1({ serviceLinkedRoleArn: `${ROLE}_own` });
    expect(only(own, PERMISSION).Principal).toBe(`${ROLE}_own`);
    expect(own.ids(ROLE_STEP)).toEqual([]);
    expect(only(onL1({}, {}, (group) => group.addPropertyOverride('ServiceLinkedRoleARN', `${ROLE}_late`)), PERMISSION).Principal).toBe(`${ROLE}_late`);
  });

  test('given to the policy is also the one that the group calls with', () => {
    const deployment = onL1({}, { serviceLinkedRoleArn: `${ROLE}_own` });
    expect([only(deployment, PERMISSION).Principal, only(deployment, GROUP).ServiceLinkedRoleARN]).toEqual([`${ROLE}_own`, `${ROLE}_own`]);
  });

  test('is ensured once in a stack, before every permission, unless turned off', () => {
    const deployment = onL1({}, {}, ({ stack }) => new CustomTerminationPolicy(stack, 'Other', {
      autoScalingGroup: new autoscaling.CfnAutoScalingGroup(stack, 'OtherGroup', { minSize: '0', maxSize: '1' }),
    }));
    expect(deployment.ids(PERMISSION).map((id) => deployment.dependencies(id).has(deployment.id(ROLE_STEP)))).toEqual([true, true]);
    expect(onL1({}, { ensureServiceLinkedRole: false }).ids('AWS::Lambda::Function')).toHaveLength(1);
  });
});

describe('a new version', () => {
  const withKey = (key) => deployPolicy({ protect: [Protection.tagged(key)] }).deployment;

  test('is published when a rule changes, while the alias and permission keep their ids', () => {
    const [before, after] = [withKey('keep'), withKey('hold')];
    expect(after.id(VERSION)).not.toBe(before.id(VERSION));
    expect(after.template.Resources[after.id('AWS::Lambda::Alias')].Properties.FunctionVersion).toEqual({ 'Fn::GetAtt': [after.id(VERSION), 'Version'] });
    expect([after.id('AWS::Lambda::Alias'), after.id(PERMISSION)]).toEqual([before.id('AWS::Lambda::Alias'), before.id(PERMISSION)]);
  });

  test('is not published when nothing changes, or only tags do', () => {
    expect(withKey('keep').template).toEqual(withKey('keep').template);
    const tagged = deployPolicy(({ stack }) => (Tags.of(stack).add('team', 'ci'), { protect: [Protection.tagged('keep')] })).deployment;
    expect(only(tagged, VERSION)).toEqual(only(withKey('keep'), VERSION));
  });

  test('is published, under the same logical id, when the function changes and the rules do not', () => {
    const [before, after] = [deployPolicy().deployment, deployPolicy({ memorySize: 2048 }).deployment];
    expect(after.id(VERSION)).toBe(before.id(VERSION));
    expect(only(after, VERSION).Description).not.toBe(only(before, VERSION).Description);
  });

  test('is published when only a stack parameter in a rule changes', () => {
    const deploy = (parameters) => deployPolicy(({ stack }) => ({
      protect: [
        Protection.tagged(new CfnParameter(stack, 'Key').valueAsString),
        Protection.youngerThan(Duration.seconds(new CfnParameter(stack, 'Seconds', { type: 'Number' }).valueAsNumber)),
      ],
    }), parameters).deployment;
    const deployments = [{ Key: 'keep', Seconds: '60' }, { Key: 'hold', Seconds: '60' }, { Key: 'keep', Seconds: '90' }].map(deploy);

    expect(new Set(deployments.map((deployment) => only(deployment, VERSION).Description)).size).toBe(3);
    expect(settingsOf(deployments[2])).toMatchObject({ signals: [{ key: 'keep' }, {}], protect: [{}, { limit: 90 }] });
  });

  test('is published when only a list parameter in a rule changes', () => {
    const { deployment } = deployPolicy(({ stack }) => ({
      protect: [Protection.tagged('tier', { values: Fn.split(',', new CfnParameter(stack, 'Tiers').valueAsString) })],
    }), { Tiers: 'gold,silver' });
    expect(only(deployment, VERSION).Description).toContain('gold,silver');
  });

  test('is published when the user\'s log group or the function\'s network is replaced', () => {
    const { deployment } = deployPolicy(({ stack, vpc }) => ({ vpc, logGroup: new LogGroup(stack, 'Logs') }));
    const { LoggingConfig, VpcConfig } = deployment.properties(deployment.policyFunction().logicalId);
    expect(only(deployment, 'Custom::ScaleInDigest').Values).toEqual([LoggingConfig.LogGroup, ...VpcConfig.SubnetIds, ...VpcConfig.SecurityGroupIds]);
  });

  test('follows a digest where deploy-time values could overflow its description', () => {
    const { deployment } = deployPolicy(({ stack }) => ({
      protect: [Protection.tagged(new CfnParameter(stack, 'Key').valueAsString), Protection.tagged(Fn.importValue('OtherKey'))],
    }), { Key: 'keep' });
    const digest = deployment.id('Custom::ScaleInDigest');
    expect(deployment.properties(digest).Values).toEqual(['keep', { 'Fn::ImportValue': 'OtherKey' }]);
    expect(only(deployment, VERSION).Description).toContain(digest);
  });

  test('follows a value from another stack', () => {
    const { deployment } = deployPolicy(({ app }) => ({ protect: [Protection.tagged(new CfnParameter(new Stack(app, 'Other'), 'Key').valueAsString)] }));
    expect(JSON.stringify(deployment.template.Resources[deployment.id(VERSION)].Properties.Description)).toContain('Fn::ImportValue');
  });
});

test('the function has a full vCPU, three seconds and a log group that expires', () => {
  const { deployment, fn } = deployPolicy();
  const { MemorySize, Timeout, Runtime, LoggingConfig } = deployment.properties(fn.logicalId);
  expect([MemorySize, Timeout, Runtime]).toEqual([1769, 3, 'nodejs24.x']);
  expect(deployment.properties(LoggingConfig.LogGroup).RetentionInDays).toBe(30);
});

test('a tag key with quotes and template syntax stays text, literal or from a parameter', () => {
  const key = 'a "b" \\ ${AWS::Region} \'c\'';
  expect(settingsOf(deployPolicy({ protect: [Protection.tagged(key)] }).deployment).signals[0].key).toBe(key);
  const { deployment } = deployPolicy(({ stack }) => ({ protect: [Protection.tagged(`team/${new CfnParameter(stack, 'Key').valueAsString}`)] }), { Key: key });
  expect(settingsOf(deployment).signals[0].key).toBe(`team/${key}`);
});
