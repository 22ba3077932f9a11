import * as fc from 'fast-check';
import { simulate } from '../../cli/simulator/model/outcome';
import { PREDEFINED_POLICIES } from '../../cli/simulator/model/predefined-policies';
import { Simulation } from '../../cli/simulator/model/simulation';
import { load } from './harness';

const minutes = (min: number, max: number) => fc.integer({ min, max }).map((count) => `${count}m`);
const zone = fc.constantFrom('a', 'b', 'c');

const group = fc.record({
  maxCapacity: fc.constant(24),
  desiredCapacity: fc.integer({ min: 0, max: 16 }),
  instanceTypes: fc.constantFrom(
    ['x'],
    ['x', 'y', 'z'],
    [
      { name: 'x', weight: 2 },
      { name: 'y', weight: 1 },
      { name: 'z', weight: 3 },
    ],
  ),
  onDemandPercentageAboveBaseCapacity: fc.constantFrom(100, 50, 0),
  maxInstanceLifetime: fc.constantFrom(undefined, '1d'),
  terminationDelay: fc.constantFrom('0s', '10s', '90s'),
  instances: fc.array(
    fc.record({
      zone,
      age: minutes(0, 1500),
      protectedFromScaleIn: fc.constantFrom(false, false, false, true),
      tags: fc.constantFrom({}, { keep: 'yes' }, { keep: '2025-01-06T01:07Z' }),
    }),
    { maxLength: 6 },
  ),
});

const change = fc.oneof(
  { weight: 4, arbitrary: fc.record({ desiredCapacity: fc.integer({ min: 0, max: 20 }) }) },
  fc.constant({ launchFrom: 'newVersion', instanceRefresh: {} }),
  fc.record({ closeZone: zone }),
  fc.record({ openZone: zone }),
);

const world = fc.record({
  seed: fc.nat(1000),
  duration: fc.constant('3h'),
  group,
  scaling: fc.option(
    fc.record({ targetUtilization: fc.integer({ min: 50, max: 100 }), scaleInAfter: minutes(0, 10) }),
    { nil: undefined },
  ),
  jobs: fc.record({
    count: fc.integer({ min: 0, max: 200 }),
    duration: fc.record({ median: minutes(1, 30), p95: minutes(30, 90), max: fc.constant('2h') }),
    perInstance: fc.integer({ min: 1, max: 3 }),
    placement: fc.constantFrom('random', 'spread', 'pack'),
    retry: fc.boolean(),
  }),
  events: fc.array(
    fc.tuple(minutes(0, 170), change).map(([at, what]) => ({ at, ...what })),
    { maxLength: 6, size: 'max' },
  ),
});

const holds = [
  { above: 'jobs', limit: 0 },
  { above: 'cpu', limit: 20 },
  { tagged: 'keep' },
  { tagged: 'keep', values: ['yes'], maxAge: '12h' },
  { youngerThan: '25m' },
];
const WINDOW = { during: { start: '00:20', end: '01:30' }, causes: ['SCALE_IN'] };
const BY_LEASES = ['leased', { below: 'idleTime', limit: 240 }];

const rules = (more: unknown[]) => fc.record({
  protect: fc.subarray<any>([...holds, WINDOW, ...more], { maxLength: 3 }),
  avoid: fc.subarray<any>([...holds, ...more], { maxLength: 2 }),
  prefer: fc.subarray<any>([{ lowest: 'cpu' }, { highest: 'age' }]),
  zoneBalance: fc.constantFrom('BEST_EFFORT', 'STRICT'),
  maxTerminating: fc.constantFrom(undefined, undefined, 1, 3),
});

const joined = (...parts: Array<fc.Arbitrary<object | null>>) => (
  fc.tuple(...parts).map((fields) => Object.assign({ name: 'policy' }, ...fields))
);
const predefined = fc.record({ terminationPolicies: fc.constantFrom(...PREDEFINED_POLICIES).map((name) => [name]) });
const leased = (...settings: unknown[]) => (
  joined(predefined, fc.option(rules(BY_LEASES)), fc.record({ workLeases: fc.constantFrom(...settings) }))
);
const STOPPING = [{ stopCommand: '45s' }, { stopSteps: [{ runCommand: '20s' }] }];
const policy = fc.oneof(
  joined(predefined, fc.option(rules([])), fc.constantFrom({}, {}, { protectWhileBusy: true })),
  leased(true, ...STOPPING),
);

function check(
  policies: fc.Arbitrary<any>,
  numRuns: number,
  body: (scenario: Awaited<ReturnType<typeof load>>) => Promise<void>,
) {
  return fc.assert(
    fc.property(world, policies, async (fields, entry) => body(await load({ ...fields, policies: [entry] }))),
    { seed: 5, numRuns },
  );
}

test('skipping repeated calls changes no result, and no termination', () => check(policy, 50, async (scenario) => {
  const history = async (skipRepeats: boolean) => {
    const left: string[] = [];
    return [
      await simulate(scenario, scenario.contenders[0], {
        skipRepeats,
        onLeave: ({ id }, cause, now) => left.push(`${id} ${cause} ${now}`),
      }),
      left,
    ];
  };
  expect(await history(true)).toEqual(await history(false));
}));

test('no job is lost from the books, and no instance is overfilled or counted wrongly', () => check(policy, 15, async (scenario) => {
  const { clock, fleet, workload } = new Simulation(scenario, scenario.contenders[0]);
  for (let minute = 10; minute <= 180; minute += 10) {
    await clock.runUntil(scenario.start + minute * 60_000);
    const instances = [...fleet.byId.values()];
    const weight = (...states) =>
      instances.filter(({ state }) => states.includes(state)).reduce((sum, instance) => sum + instance.weight, 0);
    const hasRoom = ({ runs, weight: slots, state, worker }) =>
      state !== 'Pending' && worker !== 'stopped' && runs.size < slots * scenario.jobs.perInstance;
    expect({
      accounted: workload.finished + workload.running + workload.waiting + (scenario.jobs.retry ? 0 : workload.killed),
      running: instances.reduce((sum, { runs }) => sum + runs.size, 0),
      overfilled: instances.some(({ runs, weight: slots }) => runs.size > slots * scenario.jobs.perInstance),
      idleWhileJobsWait: workload.waiting > 0 && instances.some(hasRoom),
      capacity: [weight('InService'), weight('InService', 'Pending')],
    }).toEqual({
      accounted: workload.arrived,
      running: workload.running,
      overfilled: false,
      idleWhileJobsWait: false,
      capacity: [fleet.capacityInService, fleet.balance.total],
    });
  }
  expect(workload.arrived).toBe(scenario.jobs.count);
}));

test('only an unprotected instance in service is chosen, and scale-in never goes under the desired capacity', () => check(policy, 15, async (scenario) => {
  const simulation: Simulation = new Simulation(scenario, scenario.contenders[0], {
    onLeave: ({ state, protectedFromScaleIn, weight }, cause) => {
      expect([state, protectedFromScaleIn]).toEqual(['InService', false]);
      if (cause === 'SCALE_IN') {
        expect(simulation.fleet.balance.total - weight).toBeGreaterThanOrEqual(simulation.group.desired);
      }
    },
  });
  await simulation.clock.runUntil(scenario.start + scenario.duration);
}));

test('with leases no job dies, whatever chooses the instance', () => check(leased(true), 12, async (scenario) => {
  expect((await simulate(scenario, scenario.contenders[0])).jobsKilled).toBe(0);
}));

test('a worker that is stopped first has no job refused', () => check(leased(...STOPPING), 12, async (scenario) => {
  expect(await simulate(scenario, scenario.contenders[0])).toMatchObject({ jobsKilled: 0, jobsRefused: 0 });
}));

test('left alone, a group with no protection settles at its desired capacity and stops launching', () => check(joined(predefined), 15, async (scenario) => {
  const calm = {
    ...scenario,
    scaling: undefined,
    group: { ...scenario.group, maxInstanceLifetime: undefined, instances: [] },
  };
  const { clock, fleet, group: { stalls }, group: live } = new Simulation(calm, scenario.contenders[0]);
  await clock.runUntil(scenario.start + 2 * scenario.duration);
  const { launches } = fleet;
  await clock.runUntil(scenario.start + 3 * scenario.duration);
  expect([fleet.launches, stalls.longest]).toEqual([launches, 0]);
  expect(fleet.balance.total - live.desired).toBeLessThan(fleet.heaviest);
  if (fleet.openZones.length === 0) return;
  const sizes = fleet.openZones.map((name) => fleet.balance.inZone(name));
  expect(fleet.balance.total).toBeGreaterThanOrEqual(live.desired);
  expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(fleet.heaviest);
}));
