import { CfnParameter, Duration, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { AutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { DrainHook, HookStep, LaunchHook, Signal } from '../../src';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { hooked } from './hooked';

const upload = (stack, props) =>
  HookStep.uploadLogs({ bucket: new Bucket(stack, 'Logs'), paths: ['/var/log'], ...props });
const ownFunction = (stack, timeout?) =>
  new lambda.Function(stack, 'Own', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
    timeout,
  });
const awaiting = (signal) => HookStep.awaitSignal(signal, 0);

test.each<[string, (stack: any) => HookStep]>([
  ['"commands" of HookStep.runCommand is [], but must be a list of one or more strings', () => HookStep.runCommand([])],
  ['"commands" of HookStep.runCommand is "stop", but must be a list', () => HookStep.runCommand('stop' as any)],
  ['the timeout of HookStep.runCommand, in seconds, is 176400, but must be a whole number from 5 to 172800', () => HookStep.runCommand(['x'], { timeout: Duration.hours(49) })],
  ['documentName is "my doc", but must be a document\'s name or ARN', () => HookStep.runDocument('my doc')],
  ['documentVersion is "latest", but must be a version number', () => HookStep.runDocument('Own', { documentVersion: 'latest' })],
  ['the port of HookStep.awaitHttp is 70000, but must be a whole number from 1 to 65535', () => HookStep.awaitHttp({ port: 70_000 })],
  ['the path of HookStep.awaitHttp is "http://localhost/ready", but must start with "/"', () => HookStep.awaitHttp({ port: 80, path: 'http://localhost/ready' })],
  ['"paths" of HookStep.uploadLogs is [], but must be a list', (stack) => upload(stack, { paths: [] })],
  ['a path of HookStep.uploadLogs is "~/logs", but must be absolute', (stack) => upload(stack, { paths: ['~/logs'] })],
  ['"paths" of HookStep.uploadLogs is a list whose length is known only at deployment. Give', (stack) => upload(stack, { paths: new CfnParameter(stack, 'P', { type: 'CommaDelimitedList' }).valueAsList })],
  ['bucket is "logs", but must be an S3 bucket', (stack) => upload(stack, { bucket: 'logs' })],
  ['HookStep.drainEcs was given "main", but needs an ECS cluster', () => HookStep.drainEcs('main' as any)],
  ['HookStep.invoke was given undefined, but needs a Lambda function', () => HookStep.invoke(undefined as any)],
  ['atMost of HookStep.awaitSignal is NaN, but must be a finite number', () => HookStep.awaitSignal(Signal.tag('jobs'), NaN)],
  ['atMost of HookStep.awaitSignal is -1, which a count never reaches. Use 0', (stack) => HookStep.awaitSignal(Signal.ecsTasks(new ecs.Cluster(stack, 'C')), -1)],
  ['HookStep.awaitSignal waits for a signal to fall, and Signal.age() only rises', () => awaiting(Signal.age())],
  ['the port of Signal.http is 0, but must be a whole number from 1 to 65535', () => awaiting(Signal.http({ port: 0, path: '/' }))],
  ['jsonField is "", but must be text', () => awaiting(Signal.http({ port: 80, path: '/', jsonField: '' }))],
  ['Signal.http asks each instance on port 80 of its private address, but vpc is not set. Set it', () => awaiting(Signal.http({ port: 80, path: '/' }))],
])('synthesis fails: %s', (message, step) => {
  expect(hooked(({ stack }) => [step(stack)])).toThrow(`Fleet/Hook: ${message}`);
});

test('drainEcs is refused on a launch', () => {
  expect(hooked(({ stack }) => [HookStep.drainEcs(new ecs.Cluster(stack, 'Cluster'))], { launch: true })).toThrow(
    /Fleet\/Hook: .*Put it in a DrainHook/,
  );
});

test('a function in another region is refused', () => {
  const { stack, autoScalingGroup } = stackWithGroup({}, { env: { region: 'eu-west-1' } });
  const fn = lambda.Function.fromFunctionArn(stack, 'Own', 'arn:aws:lambda:us-east-1:111122223333:function:own');
  expect(() => new DrainHook(stack, 'Hook', { autoScalingGroup, steps: [HookStep.invoke(fn)] })).toThrow('Fleet/Own, which is in us-east-1. Use one in eu-west-1');
});

test('a function that refers to the group is refused, even through its role', () => {
  expect(hooked(({ stack, autoScalingGroup }) => {
    const fn = ownFunction(stack);
    fn.role!.addToPrincipalPolicy(
      new PolicyStatement({
        actions: ['autoscaling:SetInstanceHealth'],
        resources: [autoScalingGroup.autoScalingGroupArn],
      }),
    );
    return [HookStep.invoke(fn)];
  })).toThrow(/Fleet\/Own\/ServiceRole\/DefaultPolicy.*cycle/);
});

test.each([[60, 0], [61, 1]])('a function with a timeout of %d s gets %d warnings', (seconds, count) => {
  const { stack, autoScalingGroup } = stackWithGroup();
  new DrainHook(stack, 'Hook', {
    autoScalingGroup,
    steps: [HookStep.invoke(ownFunction(stack, Duration.seconds(seconds)))],
  });
  expect(Annotations.fromStack(stack).findWarning('/Fleet/Hook', Match.stringLikeRegexp('slowFunction'))).toHaveLength(
    count,
  );
});

test('a cluster whose capacity provider is the group makes no cycle', () => {
  const deployment = hooked(({ stack, vpc, autoScalingGroup }) => {
    const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });
    cluster.addAsgCapacityProvider(
      new ecs.AsgCapacityProvider(stack, 'Capacity', { autoScalingGroup, enableManagedDraining: true }),
    );
    return [HookStep.drainEcs(cluster)];
  })();
  expect(deployment.dependencies(deployment.id('AWS::AutoScaling::AutoScalingGroup'))).toContain(
    deployment.id('AWS::ECS::Cluster'),
  );
});

test('a bucket in another stack makes no cycle between the stacks', () => {
  const deployment = hooked(({ app }) => [upload(new Stack(app, 'Storage'), {})])();
  expect(JSON.stringify(deployment.template)).toContain('Fn::ImportValue');
});

test('a step on the instance needs a role', () => {
  const { stack } = stackWithGroup();
  const autoScalingGroup = AutoScalingGroup.fromAutoScalingGroupName(stack, 'Imported', 'workers');
  expect(() => new LaunchHook(stack, 'Hook', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 80 })] })).toThrow(
    /HookStep.awaitHttp.*instanceRole/,
  );
});

test('a path that looks like a wildcard gets a warning', () => {
  const { stack, autoScalingGroup } = stackWithGroup();
  new DrainHook(stack, 'Hook', { autoScalingGroup, steps: [upload(stack, { paths: ['/var/log/*.log'] })] });
  Annotations.fromStack(stack).hasWarning('/Fleet/Hook', Match.stringLikeRegexp('literally'));
});

test('on Windows, runCommand is PowerShell and the shell steps are refused', () => {
  const machineImage = ec2.MachineImage.latestWindows(ec2.WindowsVersion.WINDOWS_SERVER_2022_ENGLISH_FULL_BASE);
  const { stack, autoScalingGroup } = stackWithGroup({ machineImage });
  const hook = new DrainHook(stack, 'Hook', {
    autoScalingGroup,
    steps: [HookStep.runCommand(['Stop-Service worker'])],
  });
  expect(() => hook.addStep(HookStep.awaitHttp({ port: 80 }))).toThrow('runs Windows. Use HookStep.runCommand');
  expect(JSON.stringify(Deployment.of(stack).template)).toContain('document/AWS-RunPowerShellScript');
});
