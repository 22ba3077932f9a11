import { Duration } from 'aws-cdk-lib';
import { Preference, Protection, Signal, TerminationCause } from '../../src';
import { GROUP_DIMENSION, POLICY_METRICS } from '../../src/core/names';
import { cloudWatchState } from '../stand-in/cloudwatch';
import { ec2State } from '../stand-in/ec2';
import { policyRequest } from '../stand-in/request';
import { deployPolicy, outcomeOf, useStandIn } from './harness';
import { TOO_LATE } from './virtual-policy';

const aws = useStandIn();
const leastCpu = [Preference.lowest(Signal.cpuUtilization())];
const keepAndCpu = deployPolicy({ protect: [Protection.tagged('keep')], prefer: leastCpu });
const launch = (cpu, more = {}) => aws().account.launch({ metrics: { CPUUtilization: cpu }, ...more });
const idsOf = (instances) => instances.map(({ id }) => id).sort();
const APP = { metricNamespace: 'App', metricName: 'Jobs' };
const KEEP = { tags: { keep: 'yes' } };

describe('when a service hangs', () => {
  test.each([['ec2', 0], ['cloudwatch', 2]])('a call without %s answers in time with %i ids', async (hung, count) => {
    const fleet = [launch(1, KEEP), launch(2), launch(3)];
    aws().fault = ({ service }) => (service === hung ? TOO_LATE : undefined);

    const { ids, record } = await keepAndCpu.virtual(aws()).call(policyRequest(fleet, 1));

    expect(ids).toEqual(idsOf(fleet.slice(1, 1 + count)));
    expect(record.TimeUsed).toBe(1350);
    expect(record.errors).toEqual([expect.stringMatching(/no answer in time for 3 instances/)]);
  });

  test('a slow ranking leaves a large fleet time to verify', async () => {
    const fleet = Array.from({ length: 1200 }, (_, n) => launch(n / 20, n < 600 ? KEEP : {}));
    aws().fault = ({ service }) => (service === 'cloudwatch' ? TOO_LATE : undefined);
    const { ids } = await keepAndCpu.virtual(aws()).call(policyRequest(fleet, 1));
    expect(ids).toEqual(idsOf(fleet.slice(600)));
  });

  test('an instance that an earlier call found protected does not send its share to another zone', async () => {
    const fleet = [launch(1, KEEP), launch(2, { zone: 'b' })];
    const policy = deployPolicy({
      protect: [Protection.above(Signal.cpuUtilization(), 1.5), Protection.tagged('keep')],
    });
    const fn = policy.virtual(aws());
    await fn.call(policyRequest(fleet, 1));
    aws().fault = ({ service }) => (service === 'ec2' ? TOO_LATE : undefined);
    expect((await fn.call(policyRequest(fleet, 1))).record.verdicts).toEqual({ unavailable: 1, protected: 1 });
  });

  test('batches that shrank while EC2 was slow grow back', async () => {
    const fleet = Array.from({ length: 1000 }, () => launch(1));
    const fn = deployPolicy({ protect: [Protection.tagged('keep')] }).virtual(aws());
    const named = [];
    for (const msPerId of [500, 500, 0, 0, 0]) {
      aws().account.state(ec2State).msPerId = msPerId;
      named.push((await fn.call(policyRequest(fleet, 1))).ids.length);
    }
    expect(named).toEqual([0, 0, 240, 960, 1000]);
  });
});

describe('on a large fleet', () => {
  test('1,200 candidates give the exact answer across short pages, and only the best are verified', async () => {
    const fleet = Array.from({ length: 1200 }, (_, n) => launch((n * 7919) % 1200 / 12, n % 3 === 0 ? KEEP : {}));
    aws().account.state(cloudWatchState).pageSize = 170;
    aws().account.state(ec2State).pageSize = 60;

    const { ids, record } = await keepAndCpu.virtual(aws()).call(policyRequest(fleet, 7));

    const free = fleet
      .filter(({ tags }) => !tags.keep)
      .sort((a, b) => a.metrics.CPUUtilization! - b.metrics.CPUUtilization!);
    expect(ids).toEqual(idsOf(free.slice(0, 7)));
    expect(record.NotExamined).toBeGreaterThan(1000);
  });

  test('repeated calls reach the one free instance, in another zone, and buy no metric twice', async () => {
    const fleet = Array.from({ length: 12_000 }, (_, n) => launch(n / 200, { ...KEEP, zone: 'a' }));
    const free = launch(99, { zone: 'b' });
    const outcome = await keepAndCpu.virtual(aws()).callUntilNamed(policyRequest([...fleet, free], 1), 5);

    expect(outcome).toEqual({ ids: [free.id], calls: 3 });
    expect(aws().calls.filter(({ error }) => error)).toEqual([]);
    expect(aws().account.state(cloudWatchState).bought).toBe(12_001);
  });

  test('a signal that both ranks and protects is read first in the zone that was asked', async () => {
    const fleet = Array.from({ length: 11_000 }, (_, n) =>
      launch(0, { zone: n < 10_000 ? 'a' : 'b', launchTime: Date.now() - 3_600_000 - n * 1000 }));
    const policy = deployPolicy({
      protect: [Protection.youngerThan(Duration.minutes(10))],
      prefer: [Preference.highest(Signal.age())],
    });
    const { ids } = await policy.virtual(aws()).call(policyRequest(fleet, [{ zone: 'b', capacity: 1 }]));
    expect(ids).toEqual([fleet.at(-1)!.id]);
  });

  test('a value that ranked an instance in an earlier call never releases it', async () => {
    const fleet = Array.from({ length: 1200 }, () => launch(0, { tags: { jobs: '0' } }));
    const jobs = Signal.tag('jobs');
    const policy = deployPolicy({ protect: [Protection.above(jobs, 0)], prefer: [Preference.lowest(jobs)] });
    const fn = policy.virtual(aws());
    await fn.call(policyRequest(fleet, 1));
    for (const instance of fleet) instance.tags.jobs = '1';
    aws().fault = ({ service }) => (service === 'ec2' ? 'denied' : undefined);
    expect((await fn.call(policyRequest(fleet, 1))).ids).toEqual([]);
  });

  test('the record stays small, and what the saved queries read is among its first 200 fields', async () => {
    const fleet = Array.from({ length: 1000 }, (_, n) => launch(n / 10, n % 2 ? KEEP : {}));
    aws().fault = ({ input }) => (input.InstanceId?.includes(fleet[999].id) ? 'denied' : undefined);
    const { record } = await keepAndCpu.virtual(aws()).call(policyRequest(fleet, 400, 'INSTANCE_REFRESH'));

    const fieldsOf = (value, path) => (typeof value === 'object'
      ? Object.entries(value).flatMap(([name, field]) => fieldsOf(field, [...path, name]))
      : [path.join('.')]);
    const queried = ['record', 'cause', 'errors.0', 'instances.0.id', 'instances.0.reason', GROUP_DIMENSION];
    expect(fieldsOf(record, []).slice(0, 200))
      .toEqual(expect.arrayContaining([...queried, ...Object.values(POLICY_METRICS)]));
    expect(JSON.stringify(record).length).toBeLessThan(64_000);
  });

  test('a cut-off list is decided as offered, and logged', async () => {
    const [held] = [launch(1, KEEP), launch(2, { zone: 'b' })];
    const { ids, record } = await keepAndCpu.ask(aws(), { ...policyRequest([held], 1), HasMoreInstances: true });
    expect([ids, record.hasMoreInstances]).toEqual([[], true]);
  });
});

describe('between calls', () => {
  test('tags are read anew, and a metric is bought again only after its period or a jump back in time', async () => {
    const [first, second] = [launch(1), launch(2)];
    const fn = keepAndCpu.start(aws());
    const call = async (seconds) => [
      outcomeOf(await fn.invoke(policyRequest([first, second], 1), { clockOffset: seconds * 1000 })).ids,
      aws().account.state(cloudWatchState).bought,
    ];
    expect(await call(0)).toEqual([[first.id], 2]);
    first.tags.keep = 'yes';
    expect(await call(11)).toEqual([[second.id], 2]);
    expect(await call(301)).toEqual([[second.id], 4]);
    expect(await call(100)).toEqual([[second.id], 6]);
    await fn.stop();
  });

  test('a metric that protects is at most a minute old', async () => {
    const instance = launch(1);
    const fn = deployPolicy({ protect: [Protection.above(Signal.cpuUtilization(), 10)] }).start(aws());
    expect(outcomeOf(await fn.invoke(policyRequest([instance], 1))).ids).toEqual([instance.id]);
    instance.metrics.CPUUtilization = 90;
    expect(outcomeOf(await fn.invoke(policyRequest([instance], 1), { clockOffset: 60_000 })).ids).toEqual([]);
    await fn.stop();
  });
});

describe('facts', () => {
  test.each(['PartialData', 'InternalError', 'Forbidden'])('a %s result is unavailable, whatever ifMissing says', async (status) => {
    const [unread, silent] = [launch(90), launch(undefined)];
    aws().account.state(cloudWatchState).status = ({ Dimensions }) =>
      Dimensions[0].Value === unread.id ? status : undefined;
    const policy = deployPolicy({ protect: [Protection.above(Signal.cpuUtilization({ ifMissing: 0 }), 10)] });
    expect((await policy.ask(aws(), policyRequest([unread, silent], 2))).ids).toEqual([silent.id]);
  });

  test.each([['Sum', 300, '12:00'], ['Average', 60, '12:00'], ['Maximum', 300, '12:01']])(
    'the newest %s of %i seconds is no sliver: at 12:00:30 it ends at %s',
    async (statistic, seconds, end) => {
      const fn = deployPolicy({
        prefer: [Preference.lowest(Signal.cpuUtilization({ statistic, period: Duration.seconds(seconds) }))],
      }).start(aws());
      await fn.invoke(policyRequest([launch(1)], 1), { clockOffset: Date.parse('2027-03-01T12:00:30Z') - Date.now() });
      await fn.stop();
      const EndTime = Date.parse(`2027-03-01T${end}:00Z`) / 1000;
      expect(aws().calls[0].input).toMatchObject({ EndTime, StartTime: EndTime - 900 });
    },
  );

  test.each([
    ['basic monitoring is found with a period of a minute', Signal.cpuUtilization, 0],
    ['a metric of the user\'s own is stale after three periods', (options) => Signal.metric({ ...APP, ...options }), 1],
  ])('a datapoint from nine minutes ago: %s', async (_name, signalOf, going) => {
    const signal = signalOf({ period: Duration.minutes(1), ifMissing: 0 });
    const fn = deployPolicy({ protect: [Protection.above(signal, 50)] }).virtual(aws());
    aws().account.state(cloudWatchState).datapoints = () => [{ at: aws().now() / 1000 - 540, value: 95 }];
    expect((await fn.call(policyRequest([launch(95)], 1))).ids).toHaveLength(going);
  });

  test('an instance that EC2 does not know yet stays, and spoils no other', async () => {
    const [known, unknown] = [launch(2), launch(1)];
    aws().account.instances.delete(unknown.id);
    expect((await keepAndCpu.ask(aws(), policyRequest([known, unknown], 2))).ids).toEqual([known.id]);
  });

  test('a hold that expired a second ago lets go', async () => {
    const until = (ms) => launch(1, { tags: { Keep: new Date(Date.now() + ms).toISOString() } });
    const [expired, held] = [until(-1000), until(60_000)];
    expect((await keepAndCpu.ask(aws(), policyRequest([expired, held], 2))).ids).toEqual([expired.id]);
  });

  test('a later preference breaks the ties of an earlier one', async () => {
    const policy = deployPolicy({
      prefer: [Preference.lowest(Signal.tag('cost', { ifMissing: 0 })), Preference.highest(Signal.age())],
    });
    const aged = (hours, tags) => launch(0, { launchTime: Date.now() - hours * 3_600_000, tags });
    const fleet = [aged(9, { cost: '5' }), aged(1, {}), aged(2, { cost: 'n/a' })];
    expect((await policy.ask(aws(), policyRequest(fleet, 1))).ids).toEqual([fleet[2].id]);
    expect(aws().calls).toHaveLength(1);
  });

  test('maxAge lets an old instance go in spite of its tag', async () => {
    const policy = deployPolicy({ protect: [Protection.tagged('keep', { maxAge: Duration.hours(12) })] });
    const [old, young] = [launch(1, KEEP), launch(1, { ...KEEP, launchTime: Date.now() })];
    expect((await policy.ask(aws(), policyRequest([old, young], 2))).ids).toEqual([old.id]);
  });

  test('an open window holds everyone and buys nothing', async () => {
    const policy = deployPolicy({
      protect: [Protection.during({ timeZone: 'Asia/Kolkata', start: '22:00', end: '06:00' })],
      prefer: leastCpu,
    });
    const instance = launch(1);
    const fn = policy.start(aws());
    const at = async (time) =>
      outcomeOf(await fn.invoke(policyRequest([instance], 1), { clockOffset: Date.parse(time) - Date.now() })).ids;
    expect(await at('2027-03-01T23:00:00+05:30')).toEqual([]);
    expect(aws().account.state(cloudWatchState).bought).toBe(0);
    expect(await at('2027-03-02T07:00:00+05:30')).toEqual([instance.id]);
    await fn.stop();
  });
});

test('a dry run returns every candidate and logs what it would have done', async () => {
  const fleet = [launch(1, KEEP), launch(2), launch(3)];
  const { ids, record } = await deployPolicy({
    protect: [Protection.tagged('keep')],
    prefer: leastCpu,
    dryRun: true,
  }).ask(aws(), policyRequest(fleet, 1));
  expect(ids).toEqual(idsOf(fleet));
  expect(record).toMatchObject({ dryRun: true, chosen: [fleet[1].id], heldBy: { 'tagged keep': 1 }, Blocked: 0 });
});

test('a refresh that meets a protected instance gets nobody, and is counted as blocked', async () => {
  const { ids, logs, record } = await keepAndCpu.ask(aws(), policyRequest([launch(1, KEEP)], 1, 'INSTANCE_REFRESH'));
  expect([ids, logs.length]).toEqual([[], 1]);
  expect(record).toMatchObject({ Asked: 1, Returned: 0, HeldByProtection: 1, Blocked: 1, RefreshBlocked: 1 });
  expect(record.instances).toEqual([
    expect.objectContaining({
      verdict: 'protected',
      reason: 'tagged keep',
      facts: { 'tagged keep': 1, CPUUtilization: 1 },
    }),
  ]);
});

test('a refused rebalance does not count as blocked, nor as unblocked', async () => {
  const { ids, record } = await keepAndCpu.virtual(aws()).call(policyRequest([launch(1, KEEP)], 1, 'REBALANCE'));
  expect([ids, record.HeldByProtection, record.Blocked]).toEqual([[], 1, undefined]);
});

test('no malformed request crashes the function or releases a protected instance', async () => {
  const held = launch(1, KEEP);
  const good = policyRequest([held], 1);
  const fn = deployPolicy({ protect: [Protection.tagged('keep', { causes: [TerminationCause.SCALE_IN] })] }).start(
    aws(),
  );
  const junk = [null, 7, 'text', [], [null], {}, [{}], [{ InstanceId: '*', Capacity: -1 }], 'x'.repeat(100_000)];
  const events = [
    ...junk,
    ...Object.keys(good).flatMap((field) => junk.map((value) => ({ ...good, [field]: value }))),
    { ...good, Cause: 'NEW_CAUSE', More: 1 },
  ];
  for (const event of events) {
    const { ids, logs } = outcomeOf(await fn.invoke(event));
    expect([ids, logs.join('').length < 64_000]).toEqual([[], true]);
  }
  await fn.stop();
});

describe('least privilege', () => {
  const granted = ({ deployment, fn }) =>
    deployment.grantedActions(fn.logicalId).filter((action) => !action.startsWith('logs:'));

  test('the default policy may read metrics and nothing else', async () => {
    const policy = deployPolicy();
    const { loaded } = await policy.ask(aws(), policyRequest([launch(1)], 1));
    expect(granted(policy)).toEqual(aws().actions);
    expect(loaded.sort()).toEqual(['cloudwatch.reader.js', 'index.js']);
  });

  test('a policy on tags loads no other reader, and has no other signal\'s permission', async () => {
    const policy = deployPolicy({ protect: [Protection.tagged('keep')] });
    const { loaded } = await policy.ask(aws(), policyRequest([launch(1)], 1));
    expect(loaded.filter((file) => file.endsWith('.reader.js'))).toEqual(['ec2.reader.js']);
    expect(granted(policy)).toEqual([
      'autoscaling:DescribeAutoScalingGroups',
      'cloudformation:DescribeStackResource',
      'cloudformation:DescribeStacks',
      'ec2:DescribeInstances',
    ]);
    const { Resource } = policy.deployment
      .statements(policy.fn.logicalId)
      .find(({ Action }) => Action.includes('cloudformation:DescribeStacks'));
    expect(Resource).toBe(policy.deployment.stackId);
  });
});
