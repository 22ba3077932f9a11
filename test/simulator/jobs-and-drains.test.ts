import { load, named, run } from './harness';

const LEASES = { name: 'leases', workLeases: true, protect: ['leased'] };
const one = { desiredCapacity: 1 };
const toZero = (at: string) => [{ at, desiredCapacity: 0 }];

describe('jobs', () => {
  test('die with their instance, and run again from the start', async () => {
    const fields = {
      duration: '3h',
      group: { ...one, terminationDelay: '40s' },
      events: [...toZero('1760s'), { at: '1h', ...one }],
    };
    expect(await run({ ...fields, jobs: { rows: ['0,1h'] } })).toMatchObject({
      jobsKilled: 1,
      workLostHours: 0.5,
      jobsFinished: 1,
    });
    expect(await run({ ...fields, jobs: { rows: ['0,1h'], retry: false } })).toMatchObject({
      jobsKilled: 1,
      jobsFinished: 0,
      jobsUnfinished: 0,
    });
  });

  test('queue for a slot, and those that never start still count in the wait', async () => {
    const outcome = await run({ group: one, jobs: { perInstance: 2, rows: ['0,10m', '0,2h', '0,3h', '20m,1m'] } });
    expect(outcome).toMatchObject({ jobsFinished: 1, jobsUnfinished: 3, meanWaitSeconds: (0 + 0 + 600 + 2400) / 4 });
    expect([outcome.series.jobsWaiting[0], outcome.series.jobsWaiting[42], outcome.series.jobsWaiting[100]]).toEqual([
      1,
      0,
      1,
    ]);
  });

  test.each([['pack', 1], ['spread', 4]])('placed by %s keep %i of four instances busy', async (placement, busy) => {
    const jobs = { placement, perInstance: 4, rows: ['0,1h', '1,1h', '2,1h', '3,1h'] };
    expect(
      (await run({ group: { desiredCapacity: 4 }, jobs, events: toZero('1m') })).left.filter(
        (instance) => instance.busy,
      ),
    ).toHaveLength(busy);
  });

  test('are generated with the count, hours and durations that were asked for', async () => {
    const byHour = Array.from({ length: 24 }, (_, hour) => ({ 9: 3, 14: 1 }[hour] ?? 0));
    const jobs = {
      count: 20_000,
      duration: { median: '10m', p95: '1h', max: '2h' },
      byHour,
      byWeekday: [0, 1, 0, 0, 0, 0, 0],
      cpu: { min: 20, max: 40 },
    };
    const { arrivals: { arrival, duration, cpu } } = await load({ duration: '7d', jobs });
    const inHour = (hour) =>
      arrival.filter((time) => new Date(time).toISOString().startsWith(`2025-01-07T${hour}`)).length;
    expect(inHour('09') + inHour('14')).toBe(20_000);
    expect(inHour('09') / 20_000).toBeCloseTo(0.75, 1);
    expect(arrival.every((time, n) => n === 0 || time >= arrival[n - 1])).toBe(true);
    const sorted = duration.slice().sort();
    expect([sorted[10_000] / 600_000, sorted[19_000] / 3_600_000, sorted[19_999]]).toEqual([
      expect.closeTo(1, 1),
      expect.closeTo(1, 1),
      7_200_000,
    ]);
    expect([Math.min(...cpu), Math.max(...cpu)]).toEqual([20, 40]);
  });
});

describe('CPU, as a policy sees it', () => {
  const busy = { name: 'busy', protect: [{ above: 'cpu', limit: 10 }] };

  test('does not show a job that began after the newest datapoint', async () => {
    expect(
      (await run({ group: one, jobs: { rows: ['5m,1h'] }, events: toZero('10m'), policies: [busy] })).jobsKilled,
    ).toBe(1);
    expect(
      (await run({ group: one, jobs: { rows: ['5m,1h'] }, events: toZero('11m'), policies: [busy] })).jobsKilled,
    ).toBe(0);
  });

  test.each([['5m', 16], ['1m', 10]])('shows a job that has ended, until an idle period of %s is published', async (period, minute) => {
    const policies = [{ name: 'busy', protect: [{ above: 'cpu', limit: 10, period }] }];
    const { left } = await run({ group: one, jobs: { rows: ['0,8m'] }, events: toZero('7m'), policies });
    expect(Math.floor(left[0].second / 60)).toBe(minute);
  });

  test('is missing if it arrives too late to be read, and the run says so', async () => {
    const late = (metricDelay) => run({ group: { ...one, metricDelay }, events: toZero('30m'), policies: [busy] });
    expect(await late('5m')).toMatchObject({ left: [{ second: 1804 }], notes: [] });
    expect(await late('11m')).toMatchObject({
      left: [],
      notes: ['CPUUtilization often has no value: only the last 15m are read, and group.metricDelay is 11m.'],
    });
  });

  test('is the average over the period and the instance', async () => {
    const fields = (limit) => ({
      duration: '7m',
      group: one,
      jobs: { perInstance: 2, rows: ['0,150,80'] },
      events: toZero('6m'),
      policies: [{ name: 'busy', protect: [{ above: 'cpu', limit }] }],
    });
    expect([(await run(fields(20))).left.length, (await run(fields(19.9))).left.length]).toEqual([1, 0]);
  });

  test('is missing for a new instance, which so ranks last', async () => {
    const group = { zones: ['a'], instances: named({ old: { age: '1h' } }) };
    const fields = {
      group,
      jobs: { rows: ['0,1h'] },
      events: [
        { at: '10m', desiredCapacity: 2 },
        { at: '13m', ...one },
      ],
    };
    expect((await run({ ...fields, policies: [{ name: 'least', prefer: [{ lowest: 'cpu' }] }] })).names).toEqual([
      'old',
    ]);
    expect(
      (await run({ ...fields, policies: [{ name: 'least', prefer: [{ lowest: 'cpu', ifMissing: 0 }] }] })).names,
    ).toEqual([undefined]);
  });
});

describe('a job that starts between the answer and the termination', () => {
  const race = (start: number) => ({ group: one, jobs: { rows: [`${start},10m`] }, events: toZero('110s') });

  test('dies under a policy alone, even one that knows every job', async () => {
    const outcome = await run({
      ...race(115),
      policies: [{ name: 'idle only', protect: [{ above: 'jobs', limit: 0 }] }],
    });
    expect(outcome).toMatchObject({ left: [{ busy: false, second: 110 }], jobsKilled: 1 });
  });

  test('is waited for under leases, at the price of the instance', async () => {
    const outcome = await run({ ...race(115), policies: [LEASES] });
    expect(outcome).toMatchObject({ left: [{ busy: false }], jobsKilled: 0, jobsFinished: 1 });
    expect(outcome.longestDrainSeconds).toBeGreaterThanOrEqual(605);
    expect(outcome.instanceHours * 3600).toBeGreaterThan(715);
    expect(outcome.instanceHours * 3600).toBeLessThan(765);
  });

  test('is refused if the worker uses scale-in protection, which a leaving instance cannot have', async () => {
    const outcome = await run({ ...race(115), policies: [{ name: 'native', protectWhileBusy: true }] });
    expect(outcome).toMatchObject({ jobsKilled: 0, jobsRefused: 1, jobsUnfinished: 1 });
  });

  // The hook begins at 120 s, and the agent sees its cordon at 126 s.
  test.each([
    [125, true, 'finished'],
    [127, true, 'refused'],
    [135, { stopCommand: '10s' }, 'finished'],
    [137, { stopCommand: '10s' }, 'not taken'],
    [149, { stopSteps: [{ runCommand: '30s' }] }, 'finished'],
    [151, { stopSteps: [{ runCommand: '30s' }] }, 'not taken'],
    [157, { stopSteps: [{ wait: '30s' }] }, 'refused'],
  ])('at %i s, with the leases %j, is %s', async (second, workLeases, fate) => {
    expect(await run({ ...race(second), policies: [{ name: 'leases', workLeases }] })).toMatchObject({
      jobsKilled: 0,
      jobsFinished: Number(fate === 'finished'),
      jobsRefused: Number(fate === 'refused'),
    });
  });

  test('goes to another instance once it is refused', async () => {
    const group = { zones: ['a'], desiredCapacity: 2 };
    const jobs = { rows: ['127,10m', '127,10m'] };
    const outcome = await run({ group, jobs, events: [{ at: '110s', ...one }], policies: [LEASES] });
    expect(outcome).toMatchObject({ jobsRefused: 1, jobsFinished: 2 });
  });
});

describe('the hints of the lease agent', () => {
  const secondOfChoice = async (rule: unknown, rows: string[]) => {
    const policies = [{ name: 'hints', workLeases: true, protect: [rule] }];
    return (await run({ group: one, jobs: { rows }, events: toZero('110s'), policies })).left[0].second;
  };

  test('show a job at its next turn', async () => {
    expect(await secondOfChoice('leased', ['107,100'])).toBe(209);
  });

  test('hide a job that starts just after a write', async () => {
    expect(await secondOfChoice('leased', ['60,42', '107,100'])).toBe(110);
  });

  test('give the time since the last job ended, or since the agent started', async () => {
    expect(await secondOfChoice({ below: 'idleTime', limit: 300 }, ['0,200', '400,10'])).toBe(715);
    expect(await secondOfChoice({ below: 'idleTime', limit: 300 }, ['50m,10'])).toBe(308);
  });
});

test('an avoided instance goes last, and does not hold up a refresh', async () => {
  const instances = named({ leader: { age: '3h', tags: { lead: 'yes' } }, other: { age: '2h' } });
  const group = { zones: ['a'], instances };
  const policies = [{ name: 'ours', avoid: [{ tagged: 'lead' }], prefer: [{ highest: 'age' }] }];
  const outcome = await run({ group, events: [{ at: '1m', instanceRefresh: {} }], policies });
  expect(outcome).toMatchObject({ names: ['other', 'leader'], longestStallSeconds: 0, refreshes: { completed: 1 } });
});

describe('a drain hook', () => {
  const drain = (job: string, policy: any, duration = '6h') => run({
    duration,
    group: one,
    jobs: { rows: [`0,${job}`], retry: false },
    events: [{ at: '440s', instanceRefresh: {} }],
    policies: [{ name: 'drain', ...policy }],
  });

  test('holds an instance for five hours by heartbeats, while the refresh goes ahead', async () => {
    expect(await drain('5h', LEASES)).toMatchObject({
      jobsKilled: 0,
      jobsFinished: 1,
      drainsTimedOut: 0,
      longestStallSeconds: 0,
      refreshes: { completed: 1 },
    });
  });

  test('keeps the refresh from finishing while it lasts', async () => {
    expect((await drain('5h', LEASES, '4h')).refreshes).toEqual({ started: 1, completed: 0, failed: 0 });
  });

  test('gives up at its timeout', async () => {
    expect(await drain('5h', { ...LEASES, drainHook: { timeout: '30m' } })).toMatchObject({
      jobsKilled: 1,
      drainsTimedOut: 1,
      longestDrainSeconds: 1800,
    });
  });

  test('cannot save a job that outlasts 48 hours', async () => {
    const outcome = await drain('50h', LEASES, '3d');
    expect(outcome).toMatchObject({ jobsKilled: 1, drainsTimedOut: 1 });
    expect(outcome.longestDrainSeconds / 3600).toBeCloseTo(48, 0);
  });

  test.each(['drainEcs', 'drainKubernetes', { awaitSignal: 'jobs' }, { awaitSignal: 'cpu', atMost: 5 }])(
    'waits for the job with %j, for an hour at most',
    async (step) => {
      const policy = { drainHook: { steps: [step] } };
      expect(await drain('40m', policy)).toMatchObject({ jobsKilled: 0, drainsTimedOut: 0 });
      expect(await drain('2h', policy)).toMatchObject({ jobsKilled: 1, drainsTimedOut: 1, longestDrainSeconds: 3600 });
    },
  );

  test('that waits for a metric goes by a period that began during the wait', async () => {
    const { longestDrainSeconds } = await drain('1s', { drainHook: { steps: [{ awaitSignal: 'cpu' }] } });
    expect(Math.round((440 + longestDrainSeconds) / 60)).toBeGreaterThanOrEqual(16);
  });

  test.each([{ runCommand: '2m' }, { wait: '2m' }])('with only %j delays the kill', async (step) => {
    expect(await drain('40m', { drainHook: { steps: [step] } })).toMatchObject({
      jobsKilled: 1,
      longestDrainSeconds: 130,
    });
  });
});
