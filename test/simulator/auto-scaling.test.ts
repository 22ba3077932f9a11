import { Simulation } from '../../cli/simulator/model/simulation';
import { load, named, run } from './harness';

const KEEP = { name: 'rules', protect: [{ tagged: 'keep' }] };
const kept = (value = 'yes') => ({ tags: { keep: value } });

/** The group at the end of the run, counted by one field of its instances. */
async function tally(field: string, fields: any) {
  const scenario = await load(fields);
  const { clock, fleet } = new Simulation(scenario, scenario.contenders[0]);
  await clock.runUntil(scenario.start + scenario.duration);
  return [...fleet.byId.values()].reduce(
    (counts, instance) => ({ ...counts, [instance[field]]: (counts[instance[field]] ?? 0) + 1 }),
    {},
  );
}

describe('launching', () => {
  test('spreads over the zones', async () => {
    expect(await tally('zone', { events: [{ at: '1m', desiredCapacity: 7 }] })).toEqual({ a: 3, b: 2, c: 2 });
  });

  test.each([
    [1, { ondemand: 1 }],
    [3, { ondemand: 3 }],
    [6, { ondemand: 3, spot: 3 }],
    [12, { ondemand: 5, spot: 7 }],
  ])(
    'a base of 2 and 25%% On-Demand give the same mix at %i, from above and from below',
    async (desiredCapacity, mix) => {
      for (const before of [0, 30]) {
        const group = { desiredCapacity: before, onDemandBaseCapacity: 2, onDemandPercentageAboveBaseCapacity: 25 };
        expect(await tally('market', { group, events: [{ at: '1m', desiredCapacity }] })).toEqual(mix);
      }
    },
  );

  test('Spot goes to the best pools, and moves when they change', async () => {
    const group = {
      desiredCapacity: 4,
      onDemandPercentageAboveBaseCapacity: 0,
      instanceTypes: ['x', 'y', 'z'],
      zones: ['a'],
    };
    expect(await tally('type', { group })).toEqual({ x: 2, y: 2 });
    const events = [{ at: '1m', spotOrder: ['z', 'y'], desiredCapacity: 6 }, { at: '10m', desiredCapacity: 4 }];
    expect(await tally('type', { group, events, policies: ['AllocationStrategy'] })).toEqual({ y: 3, z: 1 });
  });

  test('an instance is paid for from launch to termination', async () => {
    const events = [{ at: '0s', desiredCapacity: 2 }, { at: '1100s', desiredCapacity: 0 }];
    expect((await run({ group: { terminationDelay: '700s' }, events })).instanceHours).toBe(1);
  });

  test('a new launch template version makes the older instances the first to go', async () => {
    const events = [{ at: '1m', launchFrom: 'newVersion', desiredCapacity: 2 }, { at: '55m', desiredCapacity: 1 }];
    expect((await run({ group: { zones: ['a'], instances: named({ old: { age: '6m' } }) }, events })).names).toEqual([
      'old',
    ]);
  });
});

describe('scale-in protection', () => {
  test('moves the termination to a zone that has an unprotected instance', async () => {
    const instances = named({ a: { zone: 'a', count: 2, protectedFromScaleIn: true }, b: { zone: 'b' } });
    expect((await run({ group: { zones: ['a', 'b'], desiredCapacity: 2, instances } })).names).toEqual(['b']);
  });

  test('on every instance stalls the group to the end', async () => {
    const outcome = await run({ group: { desiredCapacity: 0, instances: [{ count: 2, protectedFromScaleIn: true }] } });
    expect(outcome).toMatchObject({ left: [], longestStallSeconds: 3600, instanceHours: 2 });
  });

  test('that a worker holds while it is busy saves its job, and fails a refresh', async () => {
    const outcome = await run({
      duration: '3h',
      group: { desiredCapacity: 1 },
      jobs: { rows: ['0,2h'] },
      events: [{ at: '1m', instanceRefresh: {} }],
      policies: [{ name: 'native', protectWhileBusy: true }],
    });
    expect(outcome).toMatchObject({ jobsKilled: 0, jobsFinished: 1, refreshes: { failed: 1 } });
  });
});

describe('weights', () => {
  const group = { zones: ['a'], instanceTypes: [{ name: 'big', weight: 4 }, { name: 'small', weight: 1 }] };
  const instances = named({ big: { instanceType: 'big', age: '9h' }, small: { instanceType: 'small', age: '1h' } });

  test('count towards the desired capacity, which may be passed', async () => {
    expect(await tally('type', { group: { ...group, desiredCapacity: 9 } })).toEqual({ big: 3 });
  });

  test.each(['OldestInstance', { name: 'rules', prefer: [{ highest: 'age' }] }])('never take the group under its desired capacity, and that is no stall (%j)', async (policy) => {
    expect(await run({ group: { ...group, instances, desiredCapacity: 2 }, policies: [policy] })).toMatchObject({
      names: ['small'],
      longestStallSeconds: 0,
    });
    expect((await run({ group: { ...group, instances, desiredCapacity: 1 }, policies: [policy] })).names).toEqual([
      'big',
    ]);
  });
});

describe('a policy function', () => {
  test('is asked again every 11 s, and the next policy does not take over', async () => {
    const scenario = await load({
      group: { desiredCapacity: 0, instances: [kept()] },
      policies: [{ ...KEEP, terminationPolicies: ['OldestInstance'] }],
    });
    const { clock, fleet, policyFunction } = new Simulation(scenario, scenario.contenders[0], { skipRepeats: false });
    await clock.runUntil(scenario.start + 1100_000);
    expect([policyFunction!.calls, fleet.byId.size]).toEqual([100, 1]);
  });

  test('is spared the calls that could not change its answer', async () => {
    const scenario = await load({
      group: { desiredCapacity: 0, instances: [kept()] },
      jobs: { count: 200, duration: '5s' },
      policies: [KEEP],
    });
    const { clock, policyFunction } = new Simulation(scenario, scenario.contenders[0]);
    await clock.runUntil(scenario.start + scenario.duration);
    expect(policyFunction!.calls).toBe(1);
  });

  test.each([
    ['a hold expires', { tagged: 'keep' }],
    ['the instance comes of age', { youngerThan: '70m' }],
    ['the instance outgrows maxAge', { tagged: 'name', maxAge: '70m' }],
    ['a window closes', { during: { start: '00:30', end: '01:10', timeZone: 'Europe/Berlin' } }],
    ['the job ends', { above: 'jobs', limit: 0 }],
  ])('stalls the group until the first retry after %s', async (_, rule) => {
    const instances = named({ x: { age: '1h', ...kept('2025-01-06T00:10Z') } });
    const outcome = await run({
      group: { desiredCapacity: 0, instances },
      jobs: { rows: ['0,10m'] },
      policies: [{ name: 'rules', protect: [rule] }],
    });
    expect(outcome).toMatchObject({ left: [{ second: 605, cause: 'SCALE_IN' }], longestStallSeconds: 605 });
  });

  test('leaves its ties to the policies that follow it', async () => {
    const group = {
      zones: ['a'],
      desiredCapacity: 2,
      instances: named({ oldest: { age: '9h', ...kept() }, old: { age: '5h' }, young: { age: '50m' } }),
    };
    expect((await run({ group, policies: [{ ...KEEP, terminationPolicies: ['OldestInstance'] }] })).names).toEqual([
      'old',
    ]);
    expect((await run({ group, policies: [KEEP] })).names).toEqual(['young']);
  });

  test('is offered only the fuller zone, and may reach past it unless zones are strict', async () => {
    const group = {
      zones: ['a', 'b'],
      desiredCapacity: 2,
      instances: named({ a: { zone: 'a', count: 2, ...kept() }, b: { zone: 'b' } }),
    };
    expect((await run({ group, policies: [KEEP] })).names).toEqual(['b']);
    expect((await run({ group, policies: [{ ...KEEP, zoneBalance: 'STRICT' }] })).names).toEqual([]);
  });

  test('notices when a member that it was not offered falls idle', async () => {
    const group = { zones: ['a', 'b'], instances: named({ a: { zone: 'a', count: 2, ...kept() }, b: { zone: 'b' } }) };
    const events = [{ at: '1m', desiredCapacity: 2 }];
    const policies = [{ name: 'rules', protect: [{ tagged: 'keep' }, { above: 'jobs', limit: 0 }] }];
    expect((await run({ group, events, jobs: { rows: ['0,10m', '0,10m', '0,10m'] }, policies })).left).toMatchObject([
      { name: 'b', second: 605 },
    ]);
  });

  test('keeps to maxTerminating', async () => {
    const policy = { name: 'rules', maxTerminating: 2, drainHook: { steps: [{ runCommand: '5m' }] } };
    const { left } = await run({ group: { desiredCapacity: 0, instances: [{ count: 5 }] }, policies: [policy] });
    expect(left.map(({ second }) => Math.floor(second / 300))).toEqual([0, 0, 1, 1, 2]);
  });
});

describe('an instance refresh', () => {
  test('replaces every instance, as many at once as the healthy share allows', async () => {
    const { left, refreshes, launches } = await run({
      group: { desiredCapacity: 10 },
      events: [{ at: '0s', instanceRefresh: { minHealthyPercentage: 60 } }],
    });
    expect(left.map(({ second }) => second)).toEqual([0, 0, 0, 0, 121, 121, 121, 121, 242, 242]);
    expect(new Set(left.map(({ cause }) => cause))).toEqual(new Set(['INSTANCE_REFRESH']));
    expect([refreshes, launches]).toEqual([{ started: 1, completed: 1, failed: 0 }, 20]);
  });

  test.each([
    ['00:59', { completed: 1, failed: 0 }],
    ['01:01', { completed: 0, failed: 1 }],
  ])('waits an hour and no longer: a hold until %s', async (time, refreshes) => {
    const group = { instances: [kept(`2025-01-06T${time}Z`)] };
    const outcome = await run({ duration: '3h', group, events: [{ at: '0s', instanceRefresh: {} }], policies: [KEEP] });
    expect(outcome.refreshes).toMatchObject(refreshes);
    expect(outcome.longestStallSeconds).toBeLessThan(3600 + 11);
  });

  test('passes a protection that is only for scale-in', async () => {
    const policies = [{ name: 'rules', protect: [{ tagged: 'keep', causes: ['SCALE_IN'] }] }];
    expect(
      (await run({ group: { instances: [kept()] }, events: [{ at: '0s', instanceRefresh: {} }], policies })).refreshes
        .completed,
    ).toBe(1);
  });
});

test('an instance past its lifetime is replaced, and Auto Scaling keeps trying for more than an hour', async () => {
  const instances = named({
    held: { age: '30h', ...kept('2025-01-06T02:00Z') },
    due: { age: '23h' },
    young: { age: '1h' },
  });
  const { left, launches } = await run({
    duration: '3h',
    group: { maxInstanceLifetime: '1d', instances },
    policies: [KEEP],
  });
  expect(left).toMatchObject([
    { name: 'due', second: 3608, cause: 'MAX_INSTANCE_LIFETIME' },
    { name: 'held', second: 7205 },
  ]);
  expect(launches).toBe(5);
});

describe('rebalancing', () => {
  const events = [{ at: '0s', closeZone: 'b', desiredCapacity: 4 }, { at: '11m', openZone: 'b' }];

  test('launches first and then scales in, once a zone is open again', async () => {
    const fields = { group: { zones: ['a', 'b'] }, events };
    expect(await tally('zone', { ...fields, events: events.slice(0, 1) })).toEqual({ a: 4 });
    expect(await tally('zone', { ...fields, duration: '12m' })).toEqual({ a: 4, b: 1 });
    expect(await tally('zone', fields)).toEqual({ a: 2, b: 2 });
    expect((await run(fields)).left).toMatchObject([{ cause: 'SCALE_IN', second: 781 }, { cause: 'SCALE_IN' }]);
  });

  test('launches nothing if the function refuses, and that is no stall', async () => {
    const policies = [{ name: 'rules', protect: [{ youngerThan: '1d', causes: ['REBALANCE'] }] }];
    expect(await run({ group: { zones: ['a', 'b'] }, events, policies })).toMatchObject({
      launches: 4,
      left: [],
      longestStallSeconds: 0,
    });
  });
});

test('target tracking scales out at once, and in only after the quiet time', async () => {
  const outcome = await run({
    scaling: { targetUtilization: 50, scaleInAfter: '10m' },
    jobs: { rows: ['30,5m', '30,5m'] },
  });
  // The jobs are seen at 1:00, start at 3:00, and are last seen at 7:00.
  expect(outcome).toMatchObject({ launches: 4, meanWaitSeconds: 150, jobsFinished: 2 });
  expect(outcome.left.map(({ second }) => Math.floor(second / 60))).toEqual([18, 18, 18, 18]);
});
