import * as path from 'node:path';
import { App, CfnParameter, Duration, Fn, NestedStack, Stack, Stage } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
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
import { folder, load, run } from './harness';

const app = new App({ outdir: path.join(folder, 'cdk.out'), context: { 'aws:cdk:enable-path-metadata': true } });
const stack = new Stack(app, 'Fleet');

function groupIn(scope: Stack, id: string, terminationPolicies?: string[]) {
  const autoScalingGroup = new autoscaling.CfnAutoScalingGroup(scope, id, {
    minSize: '0',
    maxSize: '9',
    availabilityZones: ['a'],
    terminationPolicies,
  });
  return { autoScalingGroup };
}

beforeAll(() => {
  const instanceRole = new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
  const runners = groupIn(stack, 'Runners', ['OldestInstance']);
  const leases = new WorkLeases(stack, 'Leases', { ...runners, instanceRole });
  leases.drainHook.addStep(HookStep.runCommand(['sync']));
  new LaunchHook(stack, 'Ready', { ...runners, instanceRole, steps: [HookStep.awaitHttp({ port: 80, path: '/' })] });
  new CustomTerminationPolicy(stack, 'Policy', {
    ...runners,
    protect: [Protection.leased(leases), Protection.tagged('keep'), Protection.youngerThan(Duration.minutes(10))],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  });

  const network = { vpcId: 'vpc-1', availabilityZones: ['a'], privateSubnetIds: ['subnet-1'] };
  const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', network);
  const leasedGroup = (id: string, props: object) => {
    const launchTemplate = new ec2.LaunchTemplate(stack, `${id}Template`, {
      instanceType: new ec2.InstanceType('m7i.large'),
      machineImage: ec2.MachineImage.latestAmazonLinux2023(),
      userData: ec2.UserData.forLinux(),
      role: instanceRole,
    });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, id, { vpc, launchTemplate });
    const workLeases = new WorkLeases(stack, `${id}Leases`, { autoScalingGroup, installClient: true, ...props });
    return { autoScalingGroup, workLeases };
  };
  const { autoScalingGroup, workLeases } = leasedGroup('Stopped', { stopCommand: 'systemctl stop worker' });
  workLeases.drainHook.addStep(HookStep.wait(Duration.seconds(20)));
  new CustomTerminationPolicy(stack, 'StoppedPolicy', {
    autoScalingGroup,
    avoid: [Protection.leased(workLeases), Protection.tagged('keep')],
    prefer: [Preference.lowest(Signal.leases(workLeases)), Preference.highest(Signal.idleTime(workLeases))],
  });
  leasedGroup('Unstopped', {});
  leasedGroup('Paused', { stopSteps: [HookStep.runCommand(['pause'])] });

  const web = groupIn(stack, 'Web');
  const sessions = Signal.metric({ metricNamespace: 'App', metricName: 'Sessions' });
  const limit = new CfnParameter(stack, 'Limit', { type: 'Number' }).valueAsNumber;
  new CustomTerminationPolicy(stack, 'WebPolicy', { ...web, protect: [Protection.above(sessions, limit)] });
  new DrainHook(stack, 'WebDrain', {
    ...web,
    steps: [HookStep.awaitSignal(sessions, 0)],
    timeout: Duration.minutes(20),
  });

  const handler = new lambda.Function(stack, 'Own', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('0'),
  });
  new CustomTerminationPolicy(stack, 'OwnPolicy', { ...groupIn(stack, 'Custom'), handler });
  new CustomTerminationPolicy(stack, 'LatePolicy', {
    ...groupIn(stack, 'Late'),
    protect: [Protection.tagged(Fn.importValue('key'))],
  });
  const key = new CfnParameter(stack, 'Key', { default: 'do "not" stop' }).valueAsString;
  new CustomTerminationPolicy(stack, 'KeyedPolicy', { ...groupIn(stack, 'Keyed'), protect: [Protection.tagged(key)] });
  groupIn(new NestedStack(stack, 'Inner'), 'Nested', ['ClosestToNextInstanceHour']);
  groupIn(new Stack(new Stage(app, 'Prod'), 'Other'), 'Plain', ['NewestInstance', 'Default']);
  app.synth();
});

const fromApp = (cdk: object) => ({ name: 'ours', cdk: { app: 'cdk.out', ...cdk } });
const contender = async (cdk: object) => (await load({ policies: [fromApp(cdk)] })).contenders[0];

const world = {
  duration: '12h',
  group: { instances: [{ tags: { keep: 'yes' } }] },
  scaling: { targetUtilization: 90, scaleInAfter: '2m' },
  jobs: { count: 500, duration: { median: '10m', p95: '40m' }, cpu: { min: 5, max: 95 } },
  events: [{ at: '5h', instanceRefresh: {} }],
};

test('rules from cdk.out give the same run as the same rules written in the scenario', async () => {
  const written = await run({
    ...world,
    policies: [{
      name: 'ours',
      terminationPolicies: ['OldestInstance'],
      workLeases: true,
      drainHook: { steps: [{ runCommand: '30s' }] },
      protect: ['leased', { tagged: 'keep' }, { youngerThan: '10m' }],
      prefer: [{ lowest: 'cpu' }],
    }],
  });
  const synthesized = await run({ ...world, policies: [fromApp({ group: 'Fleet/Runners' })] });
  expect(written.left.length).toBeGreaterThan(50);
  expect({ ...synthesized, notes: [] }).toEqual(written);
  expect(synthesized.notes).toEqual([
    expect.stringMatching(/^The step runCommand.* 30s/),
    expect.stringMatching(/^The launch hook Fleet-\w+ is not run/),
  ]);
});

test('so do avoid, idle time, a stop command and a wait', async () => {
  const written = await run({
    ...world,
    policies: [{
      name: 'ours',
      workLeases: { stopCommand: '2s' },
      drainHook: { steps: [{ wait: '20s' }] },
      avoid: ['leased', { tagged: 'keep' }],
      prefer: [{ lowest: 'leases' }, { highest: 'idleTime' }],
    }],
  });
  expect(written.left.length).toBeGreaterThan(50);
  expect(await run({ ...world, policies: [fromApp({ group: 'Fleet/Stopped' })] })).toEqual(written);
});

test('with no stop command jobs are refused, unless stop steps or the scenario stop the worker', async () => {
  const refused = async (cdk: object) => (await run({ ...world, policies: [fromApp(cdk)] })).jobsRefused;
  expect(await refused({ group: 'Fleet/Unstopped' })).toBeGreaterThan(0);
  expect(await refused({ group: 'Fleet/Unstopped', stopCommand: '5s' })).toBe(0);
  expect(await refused({ group: 'Fleet/Paused' })).toBe(0);
});

test('each group has its own hook, and a parameter has the value that the scenario gives', async () => {
  expect(await contender({ group: 'Web', parameters: { Limit: 2 }, signals: { Sessions: 'jobs' } })).toMatchObject({
    rules: { protect: [{ test: 'above', limit: 2 }] },
    drain: { timeout: 1200, steps: [{ kind: 'awaitSignal' }] },
  });
});

test('a text parameter has its default, quotes and all', async () => {
  expect((await contender({ group: 'Keyed' })).rules!.signals).toEqual([{ kind: 'hold', key: 'do "not" stop' }]);
});

test('groups in stages and nested stacks are found, with their predefined policies', async () => {
  expect(await contender({ group: 'Prod/Other/Plain' })).toMatchObject({
    rules: undefined,
    drain: undefined,
    terminationPolicies: ['NewestInstance', 'Default'],
  });
  expect((await contender({ group: 'Fleet/Inner/Nested' })).terminationPolicies).toEqual(['ClosestToNextInstanceHour']);
});

test.each([
  [{}, /cdk.group is missing, and the app has several. Give one of .*Fleet\/Runners, .*Fleet\/Web/],
  [{ group: 'Nope' }, /cdk.group is "Nope". Give one of /],
  [{ app: 'elsewhere' }, /cdk.app is not a folder that "cdk synth" wrote. Cannot read .*manifest.json/],
  [{ group: 'Web' }, /cdk.parameters has no value for Limit/],
  [{ group: 'Web', parameters: { Limit: 'many' } }, /a parameter of the wrong kind/],
  [{ group: 'Web', parameters: { Limt: 2 } }, /cdk.parameters.Limt is not a parameter of the stack/],
  [{ group: 'Web', parameters: { Limit: 2 } }, /does not say what the signal "Sessions" measures. Add signals: \{ "Sessions": jobs \}/],
  [{ group: 'Runners', signals: { Sessions: 'jobs' } }, /cdk.signals.Sessions is not a signal that the app reads/],
  [{ group: 'Custom' }, /Fleet\/Custom, whose termination policy .* is neither predefined nor the function of cdk-scale-in/],
  [{ group: 'Late' }, /a rule on a tag that is known only at deploy time/],
])('%j is refused with the cause', async (cdk, message) => {
  await expect(contender(cdk)).rejects.toThrow(message);
});
