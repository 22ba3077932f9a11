import { Readable } from 'node:stream';
import * as autoScaling from '@aws-sdk/client-auto-scaling';
import * as cloudFormation from '@aws-sdk/client-cloudformation';
import * as cloudWatch from '@aws-sdk/client-cloudwatch';
import * as ec2 from '@aws-sdk/client-ec2';
import * as ecs from '@aws-sdk/client-ecs';
import * as lambda from '@aws-sdk/client-lambda';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { SignatureV4 } from '@smithy/signature-v4';
import { Sha256 } from '@smithy/core/checksum';
import { describeGroup } from '../../lambda/aws/auto-scaling';
import { lightClient } from '../../lambda/aws/light-client';
import { isBeingDeleted } from '../../lambda/policy/teardown';
import { readSignal } from '../../lambda/signals';
import { Cluster } from '../../lambda/signals/ecs-api';
import { invokeFunction } from '../../lambda/signals/lambda-api';
import { Store } from '../../lambda/signals/reader';
import { AwsError, ec2Query, json, query, rest } from '../stand-in/wire';

const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy', sessionToken: 'token' };
const REGIONS = [
  'us-east-1',
  'cn-north-1',
  'us-gov-west-1',
  'us-iso-east-1',
  'us-isob-east-1',
  'eu-isoe-west-1',
  'us-isof-south-1',
  'eusc-de-east-1',
];
const NAME = 'a b+c/\'d\' (é)*';
const FUNCTION = 'arn:aws:lambda:us-east-1:111122223333:function:own:$LATEST';
const NOW = 1_800_000_000_000;

const read = (settings) => (send) =>
  new Promise(
    (resolve, failed) =>
      void readSignal(
        settings,
        { ids: ['i-1'], protects: true, put: () => {}, skip: () => {} },
        {
          groupName: NAME,
          now: NOW,
          send,
          abortSignal: new AbortController().signal,
          call: new Store(),
          warm: new Store(),
          failed,
        },
      ).then(resolve, failed),
  );

/** Our real callers, each beside the stock client's way to make the same call. */
const CALLS: any[] = [
  {
    name: 'CloudWatch',
    protocol: json,
    ours: read({
      kind: 'metric',
      namespace: 'App',
      name: NAME,
      statistic: 'Average',
      period: 60,
      instanceDimension: 'InstanceId',
    }),
    Client: cloudWatch.CloudWatchClient,
    command: () =>
      new cloudWatch.GetMetricDataCommand({
        MetricDataQueries: [
          {
            Id: 'm0',
            MetricStat: {
              Metric: { Namespace: 'App', MetricName: NAME, Dimensions: [{ Name: 'InstanceId', Value: 'i-1' }] },
              Period: 60,
              Stat: 'Average',
            },
          },
        ],
        StartTime: new Date(NOW - 180_000),
        EndTime: new Date(NOW),
        ScanBy: 'TimestampDescending',
      }),
  },
  {
    name: 'EC2',
    protocol: ec2Query,
    ours: read({ kind: 'age' }),
    Client: ec2.EC2Client,
    command: () => new ec2.DescribeInstancesCommand({ InstanceIds: ['i-1'] }),
  },
  {
    name: 'Auto Scaling',
    protocol: query,
    ours: (send) => describeGroup(send, NAME, false),
    Client: autoScaling.AutoScalingClient,
    command: () =>
      new autoScaling.DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [NAME], IncludeInstances: false }),
  },
  {
    name: 'CloudFormation',
    protocol: query,
    ours: (send) =>
      isBeingDeleted(
        send,
        NAME,
        new Map([
          ['aws:cloudformation:stack-id', NAME],
          ['aws:cloudformation:logical-id', 'G'],
        ]),
      ),
    Client: cloudFormation.CloudFormationClient,
    command: () => new cloudFormation.DescribeStacksCommand({ StackName: NAME }),
  },
  {
    name: 'ECS',
    protocol: json,
    ours: (send) => new Cluster(NAME, send).daemons(),
    Client: ecs.ECSClient,
    command: () => new ecs.ListServicesCommand({ cluster: NAME, schedulingStrategy: 'DAEMON', maxResults: 100 }),
  },
  {
    name: 'Lambda',
    protocol: rest({}),
    ours: (send) => invokeFunction(send, FUNCTION, { name: NAME }),
    Client: lambda.LambdaClient,
    command: () => new lambda.InvokeCommand({ FunctionName: FUNCTION, Payload: JSON.stringify({ name: NAME }) }),
  },
];

/** Runs a call with the HTTP layer replaced, so that nothing leaves the process. */
async function capture(call, reply) {
  const requests: any[] = [];
  const handle = jest.spyOn(NodeHttpHandler.prototype, 'handle').mockImplementation(async (request) => {
    requests.push(request);
    if (reply instanceof Error) throw Object.assign(new Error(reply.message), reply);
    const { HttpResponse } = require('@smithy/core/protocols');
    return {
      response: new HttpResponse({
        statusCode: reply.status,
        headers: reply.headers,
        body: Readable.from([Buffer.from(reply.body)]),
      }),
    };
  });
  const error = await call().catch((thrown) => thrown);
  handle.mockRestore();
  return { requests, error };
}

async function both(
  { ours, Client, command },
  reply,
  { region = 'us-east-1', useFips = false, useDualStack = false } = {},
) {
  const endpoints = {
    useFipsEndpoint: useFips,
    useDualstackEndpoint: useDualStack,
    ignoreConfiguredEndpointUrls: true,
  };
  const client = new Client({ region, credentials, requestHandler: new NodeHttpHandler(), ...endpoints });
  const send = lightClient(
    { region, credentials: async () => credentials, useFips, useDualStack },
    new AbortController().signal,
  );
  return [await capture(() => ours(send), reply), await capture(() => client.send(command()), reply)];
}

const signatureOf = ({ headers }) =>
  /Credential=dummy\/\d{8}\/(?<region>[^/]+)\/(?<service>[^/]+)\/.*Signature=(?<signature>\w+)/.exec(
    headers.authorization,
  )!.groups!;
// The order of fields carries no meaning in either format, and the stock client takes its own from the service's model.
const fieldsOf = (body) => (body.startsWith('{') ? JSON.parse(body) : body.split('&').sort());
const essentials = (request) => {
  const {
    authorization,
    'user-agent': _agent,
    'x-amz-user-agent': _sdk,
    'amz-sdk-invocation-id': _id,
    'x-amz-date': _date,
    'x-amz-content-sha256': _hash,
    ...headers
  } = request.headers;
  const { method, protocol, hostname, port, path } = request;
  const { region, service } = signatureOf(request);
  return {
    method,
    protocol,
    hostname,
    port,
    path,
    headers,
    region,
    service,
    body: fieldsOf(typeof request.body === 'string' ? request.body : new TextDecoder().decode(request.body)),
  };
};

// Retries then wait for no time.
beforeAll(() => void jest.spyOn(Math, 'random').mockReturnValue(0));

describe.each(CALLS)('for $name, the light client', (call) => {
  const refusal = call.protocol.encodeError(new AwsError('AccessDenied', 'No', 403));

  test.each(REGIONS)('sends the stock client\'s request in %s, signed for the same scope', async (region) => {
    for (const options of [{}, { useFips: true }, { useDualStack: true }]) {
      const [ours, stock] = await both(call, refusal, { region, ...options });
      expect(ours.requests.map(essentials)).toEqual(stock.requests.map(essentials));

      const [request] = ours.requests;
      const signingDate = new Date(
        request.headers['x-amz-date'].replace(/(....)(..)(..T..)(..)(..)/, '$1-$2-$3:$4:$5'),
      );
      const signer = new SignatureV4({ ...signatureOf(stock.requests[0]) as any, credentials, sha256: Sha256 });
      expect(signatureOf(await signer.sign(request, { signingDate }))).toEqual(signatureOf(request));
    }
  });

  test.each([
    ['Throttling', 400, 3],
    ['RequestLimitExceeded', 503, 3],
    ['ThrottlingException', 400, 3],
    ['InternalFailure', 500, 3],
    ['ServiceUnavailable', 503, 3],
    ['RequestTimeout', 400, 3],
    ['AccessDenied', 403, 1],
    ['InvalidAction', 400, 1],
    ['ExpiredToken', 403, 1],
  ])('treats %s (%i) as the stock client does, in %i attempts', async (code, status, attempts) => {
    const outcomes = await both(call, call.protocol.encodeError(new AwsError(code, 'It went <wrong>', status)));
    const expected = [attempts, code, 'It went <wrong>'];
    expect(outcomes.map(({ requests, error }) => [requests.length, error.name, error.message])).toEqual([
      expected,
      expected,
    ]);
  });

  test.each([
    ['a reset connection', Object.assign(new Error('reset'), { code: 'ECONNRESET' })],
    ['a proxy\'s error page', { status: 502, headers: {}, body: '<html><body>Bad gateway</body></html>' }],
    ['an empty 503', { status: 503, headers: {}, body: '' }],
    [
      'half of a reply',
      { status: 200, headers: {}, body: call.protocol === json ? '{"MetricDataResults":[' : '<Response><a>' },
    ],
  ])('fails on %s after as many attempts as the stock client', async (_name, reply) => {
    const [ours, stock] = await both(call, reply);
    expect([ours.requests.length, typeof ours.error.stack]).toEqual([stock.requests.length, 'string']);
  });
});
