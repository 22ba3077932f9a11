/**
 * One synth in a process of its own.
 * Given counts by resource type, it makes that many with plain L2 constructs and not this library.
 */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { App, CustomResource, Duration, Stack } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { CustomTerminationPolicy, HookStep, LaunchHook, Preference, Protection, Signal, WorkLeases } from '../src';

/** CloudFormation allows a stack 500 resources. */
const GROUPS_PER_STACK = 5;
const groups = Number(process.argv[2]);
const wanted: Record<string, number> | undefined = process.argv[3] && JSON.parse(process.argv[3]);

function withLibrary(scope: Construct, autoScalingGroup: autoscaling.AutoScalingGroup): void {
  const leases = new WorkLeases(scope, 'Leases', { autoScalingGroup });
  new LaunchHook(scope, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
  new CustomTerminationPolicy(scope, 'Policy', {
    autoScalingGroup,
    protect: [Protection.leased(leases), Protection.youngerThan(Duration.minutes(10))],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  });
}

const statement = () =>
  new iam.PolicyStatement({
    actions: ['ec2:DescribeInstances', 'autoscaling:DescribeAutoScalingGroups'],
    resources: ['*'],
  });

function plainFunction(
  scope: Construct,
  id: string,
  logGroup: logs.ILogGroup,
  environment?: Record<string, string>,
): lambda.Function {
  const code = lambda.Code.fromAsset(path.join(__dirname, 'plain'));
  return new lambda.Function(scope, id, {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code,
    logGroup,
    environment,
    initialPolicy: [statement()],
  });
}

function plain(scope: Construct, group: autoscaling.AutoScalingGroup, counts: Record<string, number>): void {
  const times = <Made>(type: string, make: (n: number) => Made) =>
    Array.from({ length: Math.round(counts[`AWS::${type}`] / groups) }, (_, n) => make(n));
  const table = new dynamodb.Table(scope, 'Table', {
    partitionKey: { name: 'id', type: dynamodb.AttributeType.STRING },
  });
  const logGroups = times('Logs::LogGroup', (n) => new logs.LogGroup(scope, `Logs${n}`));
  const functions = times('Lambda::Function', (n) =>
    plainFunction(scope, `Function${n}`, logGroups[n % logGroups.length], { TABLE: table.tableName }));
  functions[0]
    .addAlias('live')
    .addPermission('Invoke', { principal: new iam.ServicePrincipal('autoscaling.amazonaws.com') });
  times('StepFunctions::StateMachine', (n) => functions[n].grantInvoke(new sfn.StateMachine(scope, `Machine${n}`, {
    definitionBody: sfn.DefinitionBody.fromChainable(new sfn.Pass(scope, `Pass${n}`)),
  })));
  times('Events::Rule', (n) => new events.Rule(scope, `Rule${n}`, {
    eventPattern: { source: ['aws.autoscaling'] },
    targets: [new targets.LambdaFunction(functions[n % functions.length])],
  }));
  times('SSM::Parameter', (n) => new ssm.StringParameter(scope, `Parameter${n}`, { stringValue: 'text' }));
  // The policy has two.
  for (const id of ['Custom0', 'Custom1']) {
    new CustomResource(scope, id, { serviceToken: functions[0].functionArn, properties: { Table: table.tableName } });
  }
  const policies = scope.node.findAll().filter((child) => child instanceof iam.Policy).length;
  times(
    'IAM::Policy',
    (n) => n >= policies && new iam.Policy(scope, `Policy${n}`, { roles: [group.role], statements: [statement()] }),
  );
}

/** The library has one of these in each stack. */
function plainProvider(stack: Stack): void {
  new CustomResource(stack, 'Custom', {
    serviceToken: plainFunction(stack, 'Provider', new logs.LogGroup(stack, 'ProviderLogs')).functionArn,
  });
}

const start = performance.now();
const app = new App({ context: { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true } });
for (let first = 0; first < groups; first += GROUPS_PER_STACK) {
  const stack = new Stack(app, `Stack${first}`);
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
  if (wanted) plainProvider(stack);
  for (let n = 0; n < GROUPS_PER_STACK; n++) {
    const scope = new Construct(stack, `Fleet${n}`);
    const machine = {
      instanceType: new ec2.InstanceType('m7g.large'),
      machineImage: ec2.MachineImage.latestAmazonLinux2023(),
    };
    const group = new autoscaling.AutoScalingGroup(scope, 'Group', { vpc, ...machine });
    if (wanted) plain(scope, group, wanted);
    else withLibrary(scope, group);
  }
}
const assembly = app.synth();
const ms = performance.now() - start;

const counts: Record<string, number> = {};
for (const { template } of assembly.stacks)
  for (const { Type } of Object.values<{ Type: string }>(template.Resources)) counts[Type] = (counts[Type] ?? 0) + 1;
fs.rmSync(assembly.directory, { recursive: true });
console.log(JSON.stringify({ ms, counts }));
