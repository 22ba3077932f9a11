import { once } from 'node:events';
import { createServer } from 'node:http';
import { CustomTerminationPolicy } from '../../src';
import { autoScaling } from '../stand-in/auto-scaling';
import { cloudFormation, stacksState } from '../stand-in/cloudformation';
import { StandIn, type Api } from '../stand-in/server';
import { AwsError, query } from '../stand-in/wire';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

jest.mock('node:timers/promises', () => ({ setTimeout: jest.fn(async () => {}) }));
const { setTimeout: sleep } = require('node:timers/promises');

const ROLE_NAME = 'AWSServiceRoleForAutoScaling';
/** What the account holds beyond the stand-in's groups and stacks. */
const state = () => ({ hasRole: false, takenAs: 'InvalidInput', template: '{}' });

const iam: Api = {
  service: 'iam',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  operations: {
    GetRole: ({ RoleName }, { account }) => {
      if (RoleName !== ROLE_NAME || !account.state(state).hasRole) throw new AwsError('NoSuchEntity', 'No such role');
      return { Role: { RoleName } };
    },
    CreateServiceLinkedRole: ({ AWSServiceName }, { account }) => {
      const own = account.state(state);
      if (own.hasRole) throw new AwsError(own.takenAs, `Service role name ${ROLE_NAME} has been taken in this account`);
      own.hasRole = AWSServiceName === 'autoscaling.amazonaws.com';
      return { Role: { RoleName: ROLE_NAME } };
    },
  },
};
const GetTemplate = (_request, { account }) => ({ TemplateBody: account.state(state).template });

let aws: StandIn;
beforeAll(async () => {
  aws = await StandIn.start(iam, autoScaling, {
    ...cloudFormation,
    operations: { ...cloudFormation.operations, GetTemplate },
  });
});
beforeEach(() => {
  aws.reset();
  sleep.mockClear();
});
afterAll(() => aws.stop());

const { stack, autoScalingGroup } = stackWithGroup();
new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup });
const deployment = Deployment.of(stack);
const provider = deployment.function(deployment.id('AWS::Lambda::Function', /^ScaleInProvider/));
const eventFor = (ResourceType) => ({
  ResourceType,
  StackId: deployment.stackId,
  LogicalResourceId: deployment.id(ResourceType),
  ResourceProperties: deployment.properties(deployment.id(ResourceType)),
});
const [ROLE, DIGEST, DETACHMENT] = ['AutoScalingServiceLinkedRole', 'ScaleInDigest', 'ScaleInPolicyDetachment']
  .map((name) => eventFor(`Custom::${name}`));
const DELETE = { RequestType: 'Delete', PhysicalResourceId: 'x' };
const granted = (...services) => deployment.grantedActions(provider.logicalId)
  .filter((action) => services.includes(action.split(':')[0]));

async function send(event) {
  const responses: any[] = [];
  const server = createServer(async (request, response) => {
    responses.push({
      contentType: request.headers['content-type'],
      ...JSON.parse(Buffer.concat(await request.toArray()).toString()),
    });
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  Object.assign(process.env, aws.env);
  const ResponseURL = `http://127.0.0.1:${(server.address() as any).port}/`;
  await require(`${provider.directory}/index.js`).handler({
    RequestType: 'Create',
    RequestId: 'r',
    ResponseURL,
    ...event,
  });
  server.close().closeAllConnections();
  expect(responses).toEqual([expect.objectContaining({ contentType: undefined, RequestId: 'r' })]);
  return responses[0];
}

describe('the service-linked role', () => {
  const deny = (...actions) =>
    void (aws.fault = ({ operation }) => (actions.includes(`iam:${operation}`) ? 'denied' : undefined));

  test('is created once, with a wait for IAM, by exactly the calls that are granted', async () => {
    expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
    expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
    expect(aws.account.state(state).hasRole).toBe(true);
    expect(sleep).toHaveBeenCalledTimes(1);
    expect(aws.actions).toEqual(granted('iam'));
  });

  test.each([
    ['IAM writes', ['iam:CreateServiceLinkedRole']],
    ['all of IAM', ['iam:CreateServiceLinkedRole', 'iam:GetRole']],
  ])('is no obstacle where it exists and a boundary denies %s', async (_name, actions) => {
    aws.account.state(state).hasRole = true;
    deny(...actions);
    expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
  });

  test.each(['InvalidInput', 'EntityAlreadyExists'])('counts as created when IAM answers %s', async (takenAs) => {
    Object.assign(aws.account.state(state), { hasRole: true, takenAs });
    deny('iam:GetRole');
    expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
  });

  test('fails the deployment, with the way out, where it is missing and may not be created', async () => {
    deny('iam:CreateServiceLinkedRole');
    const Reason = expect.stringMatching(/AccessDenied.*aws iam create-service-linked-role/);
    expect(await send(ROLE)).toMatchObject({ Status: 'FAILED', Reason });
  });

  test('is left when the stack is deleted', async () => {
    expect(await send({ ...ROLE, ...DELETE })).toMatchObject({ Status: 'SUCCESS', PhysicalResourceId: 'x' });
    expect(aws.calls).toEqual([]);
  });
});

test('a digest changes with its values, and not with the order of their keys', async () => {
  const digest = async (...Values) => (await send({ ...DIGEST, ResourceProperties: { Values } })).PhysicalResourceId;
  expect(await digest({ a: '1', b: { c: '2', d: '3' } })).toBe(await digest({ b: { d: '3', c: '2' }, a: '1' }));
  expect(await digest('a', 'b')).not.toBe(await digest('ab', ''));
  expect(await digest({ a: '1' })).not.toBe(await digest({ a: '2' }));
});

describe('the detachment', () => {
  const { PolicyArn } = DETACHMENT.ResourceProperties;
  const CLEANUP = 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS';

  function groupsIn(status: string, lists: string[][], tags = deployment.tagsOf('Group')) {
    aws.account.state(stacksState).set(deployment.stackId, { status, resources: {} });
    const groups = lists.map((TerminationPolicies, n) => ({
      name: `group-${n}`,
      tags,
      fields: { TerminationPolicies },
    }));
    for (const group of groups) aws.account.groups.set(group.name, group as any);
    return () => groups.map(({ fields }) => fields.TerminationPolicies);
  }

  test('is deleted after the group, and before the permission, the alias and its own grants', () => {
    const [group, detachment] = ['AWS::AutoScaling::AutoScalingGroup', DETACHMENT.ResourceType].map((type) =>
      deployment.id(type));
    expect(deployment.properties(group).TerminationPolicies).toEqual([PolicyArn]);
    expect(deployment.dependencies(group)).toContain(detachment);
    expect([...deployment.dependencies(detachment)]).toEqual(expect.arrayContaining([
      deployment.id('AWS::Lambda::Permission'),
      deployment.id('AWS::Lambda::Alias'),
      deployment.id('AWS::IAM::Policy', /^ScaleInProvider/),
    ]));
  });

  test('takes its own ARN, and no other, off the groups of its stack when the policy is removed', async () => {
    const other = `${PolicyArn}-2`;
    const lists = groupsIn(CLEANUP, [[PolicyArn], [PolicyArn, 'OldestInstance', 'Default'], [other]]);
    expect(await send({ ...DETACHMENT, ...DELETE })).toMatchObject({ Status: 'SUCCESS' });
    expect(lists()).toEqual([['Default'], ['OldestInstance', 'Default'], [other]]);
    expect(aws.actions).toEqual(granted('autoscaling', 'cloudformation'));
  });

  test('does so for a retained group when its stack is deleted', async () => {
    const lists = groupsIn('DELETE_IN_PROGRESS', [[PolicyArn]]);
    aws.account.state(state).template = JSON.stringify(deployment.template);
    await send({ ...DETACHMENT, ...DELETE });
    expect(lists()).toEqual([['Default']]);
  });

  test('leaves the list alone if the function stays, as when an upgrade rolls back', async () => {
    const lists = groupsIn('UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS', [[PolicyArn]]);
    const { [DETACHMENT.LogicalResourceId]: _gone, ...Resources } = deployment.template.Resources;
    aws.account.state(state).template = JSON.stringify({ Resources });
    expect(await send({ ...DETACHMENT, ...DELETE })).toMatchObject({ Status: 'SUCCESS' });
    expect(lists()).toEqual([[PolicyArn]]);
  });

  test('leaves the groups of other stacks alone, and does nothing when it is created', async () => {
    const lists = groupsIn(CLEANUP, [[PolicyArn]], { 'aws:cloudformation:stack-id': 'another' });
    await send(DETACHMENT);
    expect(aws.calls).toEqual([]);
    await send({ ...DETACHMENT, ...DELETE });
    expect(lists()).toEqual([[PolicyArn]]);
  });

  test('fails with the command to run if it cannot change the group', async () => {
    groupsIn(CLEANUP, [[PolicyArn]]);
    aws.fault = ({ operation }) => (operation === 'UpdateAutoScalingGroup' ? 'denied' : undefined);
    const Reason = expect.stringMatching(/AccessDenied.*--termination-policies Default/);
    expect(await send({ ...DETACHMENT, ...DELETE })).toMatchObject({ Status: 'FAILED', Reason });
  });
});
