/** Steps and signals as they are deployed: what each is given, what it calls, and what it is granted. */
import { CfnParameter, Duration } from 'aws-cdk-lib';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { Key } from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { HookStep, Preference, Signal } from '../../src';
import { useHooks } from '../hooks/harness';
import { deployPolicy } from '../policy/harness';
import { Servers } from '../signals/servers';
import { cloudWatch } from '../stand-in/cloudwatch';
import { ecs, ecsState } from '../stand-in/ecs';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { endAction } from '../stand-in/lifecycle';
import { policyRequest } from '../stand-in/request';
import { actionsOf } from '../stand-in/server';
import { ssm, ssmState } from '../stand-in/ssm';
import { hooked, reportsOf } from './hooked';

const start = useHooks(cloudWatch, ecs, lambdaInvoke, ssm);
const servers = new Servers();
beforeAll(() => servers.add('0'));
afterAll(() => servers.stop());

const ownFunction = (stack) => lambda.Function.fromFunctionName(stack, 'Own', 'own');
const SIGNALS = {
  ecsTasks: ({ stack }) => Signal.ecsTasks(new Cluster(stack, 'Cluster')),
  http: () => Signal.http({ port: servers.port, path: '/' }),
  fromFunction: ({ stack }) => Signal.fromFunction(ownFunction(stack)),
};
const STEPS = {
  runCommand: () => HookStep.runCommand(['true']),
  runDocument: () => HookStep.runDocument('AWS-RunPatchBaseline'),
  awaitHttp: () => HookStep.awaitHttp({ port: 80 }),
  uploadLogs: ({ stack }) => HookStep.uploadLogs({ bucket: new Bucket(stack, 'Logs'), paths: ['/var/log'] }),
  drainEcs: ({ stack }) => HookStep.drainEcs(new Cluster(stack, 'Cluster')),
  invoke: ({ stack }) => HookStep.invoke(ownFunction(stack)),
  ...Object.fromEntries(
    Object.entries(SIGNALS).map(([name, signal]) => [
      `awaitSignal(${name})`,
      (given) => HookStep.awaitSignal(signal(given), 0),
    ]),
  ),
};

function idleInstance({ account }) {
  const instance = account.launch();
  account.state(ecsState).services.set('logs', 'DAEMON');
  account.state(ecsState).register(instance.id, 'logs');
  account.state(functionsState).set('own', () => ({ status: 'done', values: { [instance.id]: 0 } }));
  return instance;
}

const advanceOf = (deployment) => deployment.id('AWS::Lambda::Function', /Advance/);
/** The engine's, Lambda's own for logs and a VPC, and one that only a stalled drain calls, in `drain-ecs.test.ts`. */
const NOT_COMPARED = /^(autoscaling|states|logs):|NetworkInterface|Subnets|PrivateIp|GetTaskProtection/;
const ofSteps = (actions: string[]) => actions.filter((action) => !NOT_COMPARED.test(action));
const statementsFor = (deployment, id: string, action: string) =>
  deployment.statements(id).filter(({ Action }) => [Action].flat().includes(action));

test.each(Object.keys(STEPS))('%s calls all that it is granted, and nothing else', async (name) => {
  const deployment = hooked((given) => [STEPS[name](given)], { inVpc: name.includes('(http)') })();
  const fleet = start(deployment);
  const action = fleet.drain(idleInstance(fleet.aws));
  await fleet.settle();
  expect(action.result).toBe('CONTINUE');
  if (fleet.aws.actions.includes('ssm:SendCommand')) {
    fleet.aws.account.state(ssmState).run = () => ({ awaySeconds: Infinity });
    const stuck = fleet.drain(idleInstance(fleet.aws));
    fleet.after(280, () => endAction(fleet.aws, stuck, 'CONTINUE'));
    await fleet.settle();
  }
  expect(ofSteps(actionsOf(fleet.callsBy.get(advanceOf(deployment))))).toEqual(
    ofSteps(deployment.grantedActions(advanceOf(deployment))),
  );

  const onInstance = deployment.grantedActions(deployment.id('AWS::IAM::Role', /InstanceRole/));
  const services = [...new Set(onInstance.map((granted) => granted.split(':')[0]))];
  expect(services).toEqual(
    !fleet.aws.actions.includes('ssm:SendCommand')
      ? []
      : ['ec2messages', ...(name === 'uploadLogs' ? ['s3'] : []), 'ssm', 'ssmmessages'],
  );
});

test.each(Object.keys(SIGNALS))('a policy with %s calls all that it is granted, and loads no other adapter', async (name) => {
  const { deployment, fn, ask } = deployPolicy((given) => ({
    vpc: name === 'http' ? given.vpc : undefined,
    prefer: [Preference.lowest(SIGNALS[name](given))],
  }));
  const { aws } = start(deployment);
  const { loaded, record } = await ask(aws, policyRequest([idleInstance(aws)], 1));
  expect(record.errors).toEqual([]);
  expect(aws.actions).toEqual(ofSteps(deployment.grantedActions(fn.logicalId)));
  expect(loaded.filter((file) => file.endsWith('.reader.js'))).toHaveLength(1);
});

test('commands may go only to the group\'s instances, and only with the steps\' documents', () => {
  const shared = 'arn:aws:ssm:us-east-1:444455556666:document/Shared';
  const deployment = hooked(() => [
    HookStep.runCommand(['true']),
    HookStep.runDocument('Own'),
    HookStep.runDocument(shared),
  ])();
  const statements = statementsFor(deployment, advanceOf(deployment), 'ssm:SendCommand');
  expect(statements.filter(({ Condition }) => !Condition).flatMap(({ Resource }) => Resource))
    .toEqual(['arn:aws:ssm:us-east-1::document/AWS-RunShellScript', 'arn:aws:ssm:us-east-1:111122223333:document/Own', shared]);
  expect(statements.filter(({ Condition }) => Condition)).toMatchObject([{
    Resource: 'arn:aws:ec2:us-east-1:111122223333:instance/*',
    Condition: { StringEquals: { 'ssm:resourceTag/aws:cloudformation:stack-id': deployment.stackId } },
  }]);
});

test('ECS and Lambda actions are confined to the cluster and the function', () => {
  const deployment = hooked((given) => [STEPS.drainEcs(given), STEPS.invoke(given)])();
  const cluster = deployment.resolve({ 'Fn::GetAtt': [deployment.id('AWS::ECS::Cluster'), 'Arn'] });
  const scopes = deployment.statements(advanceOf(deployment)).filter(({ Action }) => /^(ecs|lambda):/.test(Action))
    .map(({ Resource, Condition }) => Condition?.ArnEquals['ecs:cluster'] ?? Resource);
  expect(scopes).toEqual([cluster, cluster, 'arn:aws:lambda:us-east-1:111122223333:function:own']);
});

test('instances may write only under the prefix, taken literally, and that grant outlives the group', () => {
  const deployment = hooked(({ stack }) => [
    HookStep.uploadLogs({
      bucket: new Bucket(stack, 'Logs', { encryptionKey: new Key(stack, 'Key') }),
      prefix: '/a*b?/',
      paths: ['/var/log'],
    }),
  ])();
  const role = deployment.id('AWS::IAM::Role', /InstanceRole/);
  expect(statementsFor(deployment, role, 's3:PutObject')).toMatchObject([
    { Resource: expect.stringMatching(/Logs\w+\/a\$\{\*\}b\$\{\?\}\/i-\*$/) },
  ]);
  expect(statementsFor(deployment, role, 'kms:GenerateDataKey')).toMatchObject([
    { Condition: { StringLike: { 'kms:ViaService': 's3.*' } } },
  ]);
  expect(deployment.dependencies(deployment.id('AWS::AutoScaling::AutoScalingGroup'))).toContain(
    deployment.id('AWS::IAM::Policy', /StepsInstancePolicy/),
  );
});

test('a command gets its timeout, its folder and a deploy-time value with quotes and backslashes, as they are', async () => {
  const Name = 'a "b" \\n\nc';
  const options = { timeout: Duration.seconds(30), workingDirectory: '/srv/my app' };
  const fleet = start(hooked(({ stack }) => [
    HookStep.runCommand(['set -e', `echo ${new CfnParameter(stack, 'Name').valueAsString}`], options),
    HookStep.runDocument('Deregister', { parameters: { pool: ['blue'] }, documentVersion: '3' }),
  ], { parameters: { Name } })());
  fleet.aws.account.state(ssmState).run = () => ({ seconds: 100 });
  fleet.drain(fleet.aws.account.launch());
  await fleet.settle();
  expect(
    fleet.aws.calls.filter(({ operation }) => operation === 'SendCommand').map(({ input }) => input),
  ).toMatchObject([
    { Parameters: { commands: ['set -e', `echo ${Name}`], workingDirectory: ['/srv/my app'] } },
    { DocumentName: 'Deregister', DocumentVersion: '3', Parameters: { pool: ['blue'] } },
  ]);
  expect(reportsOf(fleet)[0]).toMatchObject({ status: 'failed', detail: expect.stringContaining('ExecutionTimedOut') });
});

test('a command whose reply breaks off is not sent again by the function\'s client', async () => {
  const fleet = start(hooked(() => [STEPS.runCommand()])());
  fleet.aws.fault = ({ operation }) => (operation === 'SendCommand' ? 'half' : undefined);
  const action = fleet.drain(fleet.aws.account.launch());
  await fleet.settle();
  expect([action.result, fleet.aws.account.state(ssmState).commands.length]).toEqual(['CONTINUE', 1]);
});
