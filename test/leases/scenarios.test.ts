import { lifecycleEvent } from '../hooks/events';
import { lengthOf } from '../hooks/harness';
import type { Instance } from '../stand-in/account';
import { dynalite, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { policyRequest } from '../stand-in/request';
import { Drain } from './drain';
import { Machine, stsState, until } from './machine';
import { useScenario, type Scenario } from './scenario';

const start = useScenario();
let s: Scenario;
let fleet: Scenario['fleet'];
let worker: Instance;

beforeEach(async () => {
  s = await start();
  fleet = s.fleet;
  worker = s.launch();
});

const launchEvent = (instance: Instance, at: number, type = 'EC2 Instance Launch Successful') => ({
  source: 'aws.autoscaling',
  'detail-type': type,
  time: new Date(at).toISOString(),
  detail: {
    AutoScalingGroupName: instance.group,
    EC2InstanceId: instance.id,
    Origin: 'WarmPool',
    Destination: 'AutoScalingGroup',
  },
});

async function drainIntoWarmPool() {
  fleet.drain(worker, { destination: 'WarmPool' });
  await fleet.settle();
}

describe('the policy', () => {
  test('names the idle one of four runners, nobody once all are busy, and lets a refresh go ahead', async () => {
    const runners = [worker, s.launch(), s.launch(), s.launch()];
    for (const busy of [0, 1, 3]) await s.startJob(runners[busy]);
    expect(await s.ask(runners)).toEqual([runners[2].id]);
    await s.startJob(runners[2]);
    expect(await s.ask(runners)).toEqual([]);
    expect(await s.ask(runners, 'INSTANCE_REFRESH')).toHaveLength(4);
  });

  test('keeps everyone while the table cannot be read', async () => {
    s.tableIsDown = true;
    expect(await s.ask([worker])).toEqual([]);
  });
});

describe('a drain', () => {
  test('of an idle instance ends at once, and no job starts after it', async () => {
    const action = fleet.drain(worker);
    await fleet.settle();
    expect([action.result, lengthOf(action)]).toEqual(['CONTINUE', 0]);
    expect(await s.startJob(worker)).toBeUndefined();
  });

  test('waits for a job that started after the policy answered, and refuses the next', async () => {
    expect(await s.ask([worker])).toEqual([worker.id]);
    const job = await s.startJob(worker);
    const action = fleet.drain(worker);
    await fleet.run(900);
    expect(await s.startJob(worker)).toBeUndefined();
    expect(action.result).toBeUndefined();

    await job.finish();
    await fleet.settle(20);
    expect(fleet.records).toMatchObject([
      { result: 'CONTINUE', timedOut: false, steps: [{ step: 'awaitLeases', status: 'done' }] },
    ]);
  });

  test('outlasts ten minutes without the table, so the job finishes', async () => {
    const job = await s.startJob(worker);
    const action = fleet.drain(worker);
    await fleet.run(100);
    s.tableIsDown = true;
    await fleet.run(600);
    expect((await s.item(worker)).leases[0].until * 1000).toBeLessThan(fleet.now);
    // The worst order: the hook is the first to get through, and finds only a lapsed lease.
    fleet.aws.fault = ({ operation }) => void (s.tableIsDown &&= operation !== 'UpdateItem');
    await fleet.run(600);
    expect(action.result).toBeUndefined();

    await job.finish();
    await fleet.settle(60);
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
  });

  test('keeps waiting while the table is throttled for a minute', async () => {
    const job = await s.startJob(worker);
    const action = fleet.drain(worker);
    await fleet.run(30);
    fleet.sweeps = false;
    fleet.aws.fault = ({ service }) => (service === 'dynamodb' ? 'throttle' : undefined);
    await fleet.run(60);
    expect(fleet.aws.calls.filter(({ error }) => error === 'ThrottlingException').length).toBeGreaterThan(3);
    expect(action.result).toBeUndefined();

    fleet.aws.fault = () => undefined;
    await job.finish();
    await fleet.settle(60);
  });

  test('lets the instance of a crashed worker go five minutes after its lease lapses', async () => {
    (await s.startJob(worker)).crash();
    const action = fleet.drain(worker);
    await fleet.settle();
    expect(lengthOf(action)).toBeGreaterThanOrEqual(600);
    expect(lengthOf(action)).toBeLessThanOrEqual(630);
    expect(fleet.records).toMatchObject([{ result: 'CONTINUE', steps: [{ detail: 'lapsed: job-0' }] }]);
  });

  test('counts those five minutes anew after an error, and not at all while only reads work', async () => {
    await setLease(fleet.aws.account, s.stack.table, worker.id, 'job', fleet.now - 1000);
    const action = fleet.drain(worker);
    await fleet.run(240);
    fleet.aws.fault = ({ operation }) => (operation === 'UpdateItem' ? 'denied' : undefined);
    await fleet.run(400);
    fleet.aws.fault = () => undefined;
    await fleet.settle();
    expect(lengthOf(action)).toBeGreaterThanOrEqual(240 + 400 + 300);
  });

  test('bars the name of a lapsed lease before it lets go, and waits on if the lease is renewed at the last moment', async () => {
    const { aws } = fleet;
    const lapse = () => setLease(aws.account, s.stack.table, worker.id, 'job', fleet.now - 1000);
    const isClosing = ({ input }) => input.UpdateExpression?.includes('#closed = ');
    await lapse();
    aws.fault = (call) => {
      if (!isClosing(call) || aws.calls.filter(isClosing).length > 1) return undefined;
      void lapse();
      return 50;
    };
    const action = fleet.drain(worker);
    await fleet.settle();
    expect(lengthOf(action)).toBeGreaterThanOrEqual(600);
    expect((await dynalite(aws.account, 'Scan', { TableName: s.stack.table })).Items[0]).toHaveProperty('closed');
  });

  test('does not add five minutes to a job for a lease that lapsed long before it ended', async () => {
    await setLease(fleet.aws.account, s.stack.table, worker.id, 'crashed', fleet.now - 1000);
    const job = await s.startJob(worker);
    fleet.drain(worker);
    await fleet.run(400);
    await job.finish();
    await fleet.settle(20);
  });

  test('waits for a holder whose clock is so slow that its lease always looks lapsed', async () => {
    await s.startJob(worker, 600);
    const action = fleet.drain(worker);
    await fleet.run(900);
    expect(action.result).toBeUndefined();
  });
});

describe('the cordon', () => {
  test.each(['EC2 Instance Launch Successful', 'EC2 Instance-launch Lifecycle Action'])(
    'stays in the warm pool, and is lifted by "%s"',
    async (type) => {
      await drainIntoWarmPool();
      await fleet.run(300);
      expect(await s.startJob(worker)).toBeUndefined();
      worker.lifecycleState = type.includes('Successful') ? 'InService' : 'Pending:Wait';
      await fleet.send(launchEvent(worker, fleet.now, type));
      expect(await s.startJob(worker)).toBeDefined();
    },
  );

  test('is lifted by the sweep after a root volume replacement whose event is lost', async () => {
    fleet.drain(worker, { replacesRootVolume: true });
    await fleet.run(200);
    expect(await s.startJob(worker)).toBeUndefined();
    worker.lifecycleState = 'InService';
    await fleet.run(60);
    expect(await s.startJob(worker)).toBeDefined();
  });

  test('outlives a late launch event and a stale answer from Auto Scaling', async () => {
    const late = launchEvent(worker, fleet.now - 30_000);
    await drainIntoWarmPool();
    worker.lifecycleState = 'InService';
    await fleet.send(late);
    await fleet.sweep();
    expect(await s.startJob(worker)).toBeUndefined();
  });

  test('of a newer drain outlives a lift that was decided just before it', async () => {
    await drainIntoWarmPool();
    worker.lifecycleState = 'InService';
    const Key = { instance: { S: KEY_PREFIX + worker.id } };
    fleet.aws.fault = ({ operation }) => {
      if (operation !== 'DescribeAutoScalingInstances') return undefined;
      void dynalite(fleet.aws.account, 'UpdateItem', {
        TableName: s.stack.table,
        Key,
        AttributeUpdates: { cordon: { Value: { S: 'newer' } } },
      });
      return 50;
    };
    await fleet.send(launchEvent(worker, fleet.now));
    expect([(await s.item(worker)).cordon?.by, fleet.errors]).toEqual(['newer', []]);
  });

  test('is not set again by a repeated event for a drain that is over', async () => {
    const action = fleet.drain(worker, { destination: 'WarmPool' });
    await fleet.settle();
    worker.lifecycleState = 'InService';
    await fleet.send(launchEvent(worker, fleet.now));
    await fleet.send(lifecycleEvent(action));
    await fleet.run(10);
    expect(await s.startJob(worker)).toBeDefined();
  });

  test('follows a Spot warning and is lifted when that comes to nothing, and a later drain waits as ever', async () => {
    worker.market = 'spot';
    await fleet.warnOfSpot(worker);
    await fleet.run(280);
    expect(await s.startJob(worker)).toBeUndefined();
    await fleet.run(80);
    expect(await s.startJob(worker)).toBeDefined();

    const action = fleet.drain(worker);
    await fleet.run(600);
    expect(action.result).toBeUndefined();
  });
});

describe('the sweep', () => {
  test('counts the instances in service whose agent is down, and gives one that has returned five minutes', async () => {
    const [returned, stopped, renewing] = [s.launch(), s.launch({ lifecycleState: 'Warmed:Stopped' }), s.launch()];
    const now = Math.floor(fleet.now / 1000);
    const put = ({ id }: Instance, attributes: object) => dynalite(fleet.aws.account, 'PutItem', {
      TableName: s.stack.table,
      Item: { instance: { S: KEY_PREFIX + id }, jobs: { N: '0' }, expires: { N: `${now}` }, ...attributes },
    });
    for (const instance of [worker, stopped]) await put(instance, { 'lease:#agent': { N: `${now - 1}` } });
    await put(renewing, { 'lease:#agent': { N: `${now + 1000}` } });
    await put(returned, { cordon: { S: 'drain' }, cordonedAt: { N: '0' } });
    const sweepAfter = async (seconds: number) => {
      fleet.now += seconds * 1000;
      fleet.logs.length = 0;
      await fleet.sweep();
      const metrics = fleet.logs.filter((line) => 'LeaseAgentsDown' in line);
      const named = fleet.logs.filter(({ message }) => message?.includes('agent is down'));
      expect(metrics).toMatchObject([{ AutoScalingGroupName: worker.group, LeaseAgentsDown: named.length }]);
      expect(metrics[0]._aws.CloudWatchMetrics[0].Dimensions).toEqual([['AutoScalingGroupName']]);
      return named.map(({ instanceId }) => instanceId).sort();
    };
    expect(await sweepAfter(0)).toEqual([worker.id]);
    expect(await sweepAfter(299)).toEqual([worker.id]);
    expect(await sweepAfter(1)).toEqual([worker.id, returned.id].sort());
  });

  test('removes leases that lapsed a day ago, and the item of an instance that has been gone for an hour', async () => {
    const survivor = s.launch();
    await setLease(fleet.aws.account, s.stack.table, survivor.id, 'yesterday', fleet.now - 86_400_000);
    await setLease(fleet.aws.account, s.stack.table, survivor.id, 'lately', fleet.now - 3_600_000);
    fleet.drain(worker);
    await fleet.run(3500);
    expect(await s.item(worker)).toBeDefined();
    await fleet.run(160);
    expect(await s.item(worker)).toBeUndefined();
    expect((await s.item(survivor)).leases.map(({ name }) => name)).toEqual(['lately']);
  });

  test('goes on past an item that it cannot read, and then fails so that its error metric shows it', async () => {
    const returned = Array.from({ length: 120 }, () => s.launch());
    const put = (id: string, attributes: object) =>
      dynalite(fleet.aws.account, 'PutItem', {
        TableName: s.stack.table,
        Item: { instance: { S: KEY_PREFIX + id }, ...attributes },
      });
    await put(worker.id, { format: { N: '2' } });
    for (const { id } of returned) await put(id, { cordon: { S: 'drain' }, cordonedAt: { N: '0' } });
    await fleet.sweep();
    expect((await Promise.all(returned.map(s.item))).filter(({ cordon }) => cordon)).toEqual([]);
    expect(fleet.errors.map(String)).toEqual([expect.stringContaining('has format 2')]);
  });
});

test('the functions and the instance role are granted the calls that they make, and no others', async () => {
  const { deployment, table, userData } = s.stack;
  const { aws } = fleet;
  const actionsOf = (calls) =>
    [...new Set<string>(calls.map(({ service, operation }) => `${service}:${operation}`))].sort();
  const granted = (id: string) => deployment.grantedActions(id).filter((action) => !action.startsWith('logs:'));
  const onTable = (actions: string[]) => actions.filter((action) => action.startsWith('dynamodb:'));

  const machine = await Machine.start(aws, { id: worker.id, userData, stepped: true });
  aws.account.state(stsState).userId = `AROAEXAMPLE:${worker.id}`;
  await machine.startAgent();
  const drain = new Drain(aws.account, machine, table);
  await until(async () => (await drain.look()).status === 'done' || void (await machine.step(60))).finally(() =>
    machine.stop());
  // GetCallerIdentity needs no grant.
  const byClient = aws.calls.filter(({ service }) => service !== 'sts');
  expect(actionsOf(byClient)).toEqual(granted(deployment.id('AWS::IAM::Role', /^Group/)));
  expect(new Set(byClient.map(({ input }) => input.Key.instance.S))).toEqual(new Set([`arn:aws:ec2:us-east-1:111122223333:instance/${worker.id}`]));

  const policy = deployment.policyFunction().logicalId;
  await fleet.invoke(policy, policyRequest(Array.from({ length: 1500 }, () => s.launch()), 1500));
  fleet.drain(s.launch());
  await drainIntoWarmPool();
  worker.lifecycleState = 'InService';
  await fleet.send(launchEvent(worker, fleet.now));
  fleet.now += 3_600_000;
  await fleet.sweep();

  // The policy's and the hook's other grants are compared in their own tests.
  for (const id of [policy, ...deployment.ids('AWS::Lambda::Function', /Advance|Dispatch/)]) {
    expect(granted(id)).toEqual(expect.arrayContaining(actionsOf(fleet.callsBy.get(id))));
    expect(onTable(actionsOf(fleet.callsBy.get(id)))).toEqual(onTable(granted(id)));
  }
  for (const id of fleet.callsBy.keys()) {
    for (const { Action, Resource } of deployment.statements(id))
      if (onTable([Action].flat()).length > 0) expect(Resource).toMatch(new RegExp(`:table/${table}$`));
  }
});
