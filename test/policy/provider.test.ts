import { once } from 'node:events';
import { createServer } from 'node:http';
import { CfnParameter } from 'aws-cdk-lib';
import { Protection } from '../../src';
import { AwsError, query } from '../stand-in/wire';
import { deployPolicy, useStandIn } from './harness';

jest.mock('node:timers/promises', () => ({ setTimeout: jest.fn(async () => {}) }));

const roles = () => new Set();
const aws = useStandIn({
  service: 'iam',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  operations: {
    CreateServiceLinkedRole: ({ AWSServiceName }, { account }) => {
      if (account.state(roles).has(AWSServiceName)) {
        throw new AwsError('InvalidInput', 'Service role name AWSServiceRoleForAutoScaling has been taken in this account, please try a different suffix.');
      }
      account.state(roles).add(AWSServiceName);
      return { Role: { RoleName: 'AWSServiceRoleForAutoScaling' } };
    },
  },
});

const { deployment } = deployPolicy(({ stack }) => ({ protect: ['A', 'B'].map((id) => Protection.tagged(new CfnParameter(stack, id).valueAsString)) }));
const provider = deployment.function(deployment.id('AWS::Lambda::Function', /^ScaleInProvider/));
const ROLE = { ResourceType: deployment.template.Resources.ScaleInServiceLinkedRole.Type };
const DIGEST = { ResourceType: deployment.template.Resources[deployment.id('Custom::ScaleInDigest')].Type };

async function send(event) {
  const responses: any[] = [];
  const server = createServer(async (request, response) => {
    responses.push({ contentType: request.headers['content-type'], ...JSON.parse(Buffer.concat(await request.toArray()).toString()) });
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  Object.assign(process.env, aws().env);
  const ResponseURL = `http://127.0.0.1:${(server.address() as any).port}/`;
  await require(`${provider.directory}/index.js`).handler({ RequestType: 'Create', RequestId: 'r', ResponseURL, ...event });
  server.close().closeAllConnections();
  expect(responses).toEqual([expect.objectContaining({ contentType: undefined, RequestId: 'r' })]);
  return responses[0];
}

test('the role step succeeds in an account without the role, waits for IAM, and succeeds again once the role exists', async () => {
  const { setTimeout: sleep } = require('node:timers/promises');
  expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
  expect(await send(ROLE)).toMatchObject({ Status: 'SUCCESS' });
  expect([...aws().account.state(roles)]).toEqual(['autoscaling.amazonaws.com']);
  expect(sleep).toHaveBeenCalledTimes(1);
  expect(deployment.grantedActions(provider.logicalId).filter((action) => !action.startsWith('logs:'))).toEqual(aws().actions);
});

test('deleting the stack leaves the role', async () => {
  expect(await send({ ...ROLE, RequestType: 'Delete', PhysicalResourceId: 'x' })).toMatchObject({ Status: 'SUCCESS', PhysicalResourceId: 'x' });
  expect(aws().calls).toEqual([]);
});

test('a refusal fails the step with the way out', async () => {
  aws().fault = () => 'denied';
  expect(await send(ROLE)).toMatchObject({ Status: 'FAILED', Reason: expect.stringMatching(/AccessDenied.*ensureServiceLinkedRole: false/) });
});

test('a digest changes with its values and with nothing else', async () => {
  const digest = async (...Values) => (await send({ ...DIGEST, ResourceProperties: { Values } })).PhysicalResourceId;
  expect(await digest('a', 'b')).toBe(await digest('a', 'b'));
  expect(await digest('a', 'b')).not.toBe(await digest('ab', ''));
});
