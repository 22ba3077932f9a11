/** A second opinion on the stand-in: moto is given a fleet, the stand-in a copy, and both must answer alike. */
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EC2, paginateDescribeInstances, type DescribeInstancesCommandInput } from '@aws-sdk/client-ec2';
import { ECS } from '@aws-sdk/client-ecs';
import pRetry from 'p-retry';
import { Preference, Protection, Signal } from '../../src';
import { deployPolicy, outcomeOf, POLICY_APIS } from '../policy/harness';
import { invokeCold } from '../support/function-process';
import { LOOPBACK_ENV, REGION } from '../support/loopback';
import { startMoto, type Moto } from '../support/moto';
import { GROUP, type Instance } from './account';
import { createLeaseTable, dynamoDb } from './dynamodb';
import { ecs, ecsState } from './ecs';
import { policyRequest } from './request';
import { StandIn } from './server';

const CPU = [70, 5, 40, 10, 20, 60];
const UNKNOWN = 'i-0123456789abcdef0';
let server: Moto;
let moto: string;
let standIn: StandIn;
const fleet: Instance[] = [];

/** Asks both, expects the same reply or the same error, and returns it. */
async function agreed<Reply>(ask: (config: { endpoint: string }) => Promise<Reply>) {
  const [theirs, ours] = await Promise.all(
    [moto, standIn.url].map((endpoint) => ask({ endpoint }).catch((error: Error) => error.name)),
  );
  expect(ours).toEqual(theirs);
  return theirs;
}

const pick = (item: any, ...fields: string[]) => Object.fromEntries(fields.map((field) => [field, item[field]]));
const byId = <Item extends { InstanceId?: string }>(items: Item[] = []) =>
  items.toSorted((a, b) => a.InstanceId!.localeCompare(b.InstanceId!));
const cpuOf = (Value: string) => ({
  Namespace: 'AWS/EC2',
  MetricName: 'CPUUtilization',
  Dimensions: [{ Name: 'InstanceId', Value }],
});

async function instances(config: { endpoint: string }, input: DescribeInstancesCommandInput, pageSize?: number) {
  const found = [];
  const pages = paginateDescribeInstances({ client: new EC2(config), pageSize }, { ...input });
  for await (const page of pages) found.push(...page.Reservations!.flatMap((r) => r.Instances!));
  return byId(found).map((instance) => ({
    ...pick(instance, 'InstanceId', 'InstanceType', 'State', 'LaunchTime', 'InstanceLifecycle', 'PrivateIpAddress'),
    zone: instance.Placement!.AvailabilityZone,
    tags: instance
      .Tags!.filter(({ Key }) => !Key!.startsWith('aws:ec2'))
      .map(({ Key, Value }) => `${Key}=${Value}`)
      .sort(),
  }));
}

beforeAll(async () => {
  standIn = await StandIn.start(...POLICY_APIS, ecs, dynamoDb);
  server = await startMoto();
  moto = server.url;

  const config = { endpoint: moto };
  const [ec2, autoScaling] = [new EC2(config), new AutoScaling(config)];
  await ec2.createLaunchTemplate({
    LaunchTemplateName: GROUP,
    LaunchTemplateData: { ImageId: 'ami-12c6146b', InstanceType: 'm7g.large' },
  });
  const size = { MinSize: 0, MaxSize: 10, DesiredCapacity: CPU.length };
  await autoScaling.createAutoScalingGroup({
    AutoScalingGroupName: GROUP,
    LaunchTemplate: { LaunchTemplateName: GROUP },
    AvailabilityZones: [`${REGION}a`],
    ...size,
  });
  for (const [n, { InstanceId: id, LaunchTime, PrivateIpAddress }] of (
    (await instances(config, {})) as any[]
  ).entries()) {
    fleet.push(
      standIn.account.launch({
        id,
        launchTime: LaunchTime.getTime(),
        privateAddress: PrivateIpAddress,
        metrics: { CPUUtilization: CPU[n] },
      }),
    );
    const MetricData = [CPU[n], 100 - CPU[n]].map((Value, age) => ({
      ...cpuOf(id),
      Value,
      Timestamp: new Date(Date.now() - (150 + 300 * age) * 1000),
    }));
    await new CloudWatch(config).putMetricData({ Namespace: 'AWS/EC2', MetricData });
  }
  fleet[1].tags.Keep = 'yes & <no>';
  await ec2.createTags({ Resources: [fleet[1].id], Tags: [{ Key: 'Keep', Value: fleet[1].tags.Keep }] });
  fleet[2].protectedFromScaleIn = true;
  await autoScaling.setInstanceProtection({
    AutoScalingGroupName: GROUP,
    InstanceIds: [fleet[2].id],
    ProtectedFromScaleIn: true,
  });
}, 180_000);

afterAll(async () => {
  await server.stop();
  await standIn.stop();
});

test('EC2 describes the same instances, over several pages', async () => {
  expect(await agreed((config) => instances(config, {}, 5))).toHaveLength(CPU.length);
});

test('an unknown instance id fails as a parameter, and is ignored in a filter', async () => {
  const ids = [fleet[0].id, UNKNOWN];
  expect(await agreed((config) => instances(config, { InstanceIds: ids }))).toBe('InvalidInstanceID.NotFound');
  expect(await agreed((config) => instances(config, { Filters: [{ Name: 'instance-id', Values: ids }] }))).toHaveLength(
    1,
  );
});

test.each([
  ['Keep', 'y?s*', 1],
  ['keep', '*', 0],
  ['Keep', 'YES*', 0],
])('the filter tag:%s = %s finds %i', async (key, value, count) => {
  expect(
    await agreed((config) => instances(config, { Filters: [{ Name: `tag:${key}`, Values: [value] }] })),
  ).toHaveLength(count);
});

test('Auto Scaling describes the same group and members, and nothing for an unknown name', async () => {
  const member = (item: object) =>
    pick(item, 'InstanceId', 'InstanceType', 'AvailabilityZone', 'LifecycleState', 'ProtectedFromScaleIn');
  const groups = await agreed(async (config) =>
    (
      await new AutoScaling(config).describeAutoScalingGroups({ AutoScalingGroupNames: [GROUP, 'unknown'] })
    ).AutoScalingGroups!.map((group) => ({
      ...pick(group, 'MaxSize', 'DesiredCapacity', 'TerminationPolicies'),
      members: byId(group.Instances).map(member),
    })));
  expect(groups).toMatchObject([{ DesiredCapacity: CPU.length }]);
  const members = await agreed(async (config) =>
    (
      await new AutoScaling(config).describeAutoScalingInstances({ InstanceIds: [fleet[2].id, UNKNOWN] })
    ).AutoScalingInstances!.map(member));
  expect(members).toMatchObject([{ ProtectedFromScaleIn: true }]);
});

test('CloudWatch gives the newest datapoint first, and a complete, empty result where there is none', async () => {
  const MetricDataQueries = [fleet[0].id, UNKNOWN].map((id, n) => ({
    Id: `m${n}`,
    MetricStat: { Metric: cpuOf(id), Period: 300, Stat: 'Average' },
  }));
  const input = {
    MetricDataQueries,
    StartTime: new Date(Date.now() - 900_000),
    EndTime: new Date(),
    ScanBy: 'TimestampDescending' as const,
  };
  const results = await agreed(async (config) => (await new CloudWatch(config).getMetricData(input))
    .MetricDataResults!.map(({ StatusCode, Values }) => [StatusCode, Values![0]]));
  expect(results).toEqual([['Complete', CPU[0]], ['Complete', undefined]]);
});

test('ECS drains a host, reports an unknown one as missing, and refuses an unknown cluster', async () => {
  const cluster = GROUP;
  await new ECS({ endpoint: moto }).createCluster({ clusterName: cluster });
  await new ECS({ endpoint: moto }).registerContainerInstance({
    cluster,
    instanceIdentityDocument: JSON.stringify({ instanceId: fleet[0].id }),
  });
  standIn.account.state(ecsState).register(fleet[0].id);
  const reply = await agreed(async (config) => {
    const client = new ECS(config);
    const [arn] = (await client.listContainerInstances({ cluster })).containerInstanceArns!;
    await client.updateContainerInstancesState({ cluster, containerInstances: [arn], status: 'DRAINING' });
    const { containerInstances, failures } = await client.describeContainerInstances({
      cluster,
      containerInstances: [arn, `${arn}0`],
    });
    return [
      containerInstances!.map((host) =>
        pick(host, 'ec2InstanceId', 'status', 'runningTasksCount', 'pendingTasksCount')),
      failures!.map((f) => f.reason),
    ];
  });
  expect(reply).toMatchObject([[{ status: 'DRAINING' }], ['MISSING']]);
  standIn.account.state(ecsState).exists = false;
  expect(
    await agreed((config) =>
      new ECS(config).describeContainerInstances({ cluster: 'unknown', containerInstances: ['any'] })),
  ).toBe('ClusterNotFoundException');
});

test('CloudFormation refuses an unknown stack', async () => {
  expect(await agreed((config) => new CloudFormation(config).describeStacks({ StackName: 'unknown' }))).toBe(
    'ValidationError',
  );
});

test('DynamoDB refuses a lease under a cordon, and a batch of over 100 keys', async () => {
  const TableName = 'leases';
  const table = {
    TableName,
    AttributeDefinitions: [{ AttributeName: 'instance', AttributeType: 'S' as const }],
    BillingMode: 'PAY_PER_REQUEST' as const,
  };
  await new DynamoDB({ endpoint: moto }).createTable({
    ...table,
    KeySchema: [{ AttributeName: 'instance', KeyType: 'HASH' }],
  });
  await createLeaseTable(standIn.account, TableName);
  const write = (name: string) => agreed(async (config) => (await new DynamoDB(config).updateItem({
    TableName,
    Key: { instance: { S: 'a' } },
    UpdateExpression: 'SET #name = :one',
    ConditionExpression: 'attribute_not_exists(cordon)',
    ExpressionAttributeNames: { '#name': name },
    ExpressionAttributeValues: { ':one': { N: '1' } },
    ReturnValues: 'ALL_NEW',
  })).Attributes);
  await write('lease:first');
  expect(await write('cordon')).toHaveProperty(['lease:first']);
  expect(await write('lease:second')).toBe('ConditionalCheckFailedException');
  const Keys = Array.from({ length: 101 }, (_, n) => ({ instance: { S: `${n}` } }));
  expect(await agreed((config) => new DynamoDB(config).batchGetItem({ RequestItems: { [TableName]: { Keys } } }))).toBe(
    'ValidationException',
  );
});

test('the policy bundle, whose client is not the SDK, gives the same answer from both', async () => {
  const { fn } = deployPolicy({
    protect: [Protection.tagged('keep')],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  });
  // moto can miss the function's deadline while it loads a service. Auto Scaling would ask again too.
  const ask = (endpoint: string) => pRetry(async () => {
    const { ids, record } = outcomeOf(
      await invokeCold(fn, { ...LOOPBACK_ENV, AWS_ENDPOINT_URL: endpoint }, policyRequest(fleet, 2)),
    );
    if (record.UnavailableFacts !== 0) throw new Error(JSON.stringify(record));
    return ids;
  }, { retries: 5, factor: 1 });
  for (const endpoint of [moto, standIn.url]) expect(await ask(endpoint)).toEqual([fleet[3].id, fleet[4].id].sort());
});
