import { progress, scenarioOf } from './progress';

const IN_TIME = { isInTime: true, busyNamed: 0, throttled: 0 };

describe('an idle instance is named', () => {
  test('in the first call, among 600 with a tag, when EC2 takes 200 ms and 6 ms an id', async () => {
    const outcome = await progress({ size: 600, zones: 1, protect: ['tag'], idle: 'one', latency: 200, msPerId: 6 });
    expect(outcome).toMatchObject({ ...IN_TIME, calls: 1 });
  });

  test.each(['tag', 'metric', 'function'] as const)('when a full batch of %s is too slow for a call', async (name) => {
    const outcome = await progress({ size: 300, zones: 1, protect: [name], idle: 'many', latency: 200, msPerId: 50 });
    expect(outcome).toMatchObject(IN_TIME);
  });

  test.each([2, 3])('in another of %d zones, when one HTTP signal protects and ranks 9,600', async (zones) => {
    const outcome = await progress({ size: 9600, zones, protect: ['http'], prefer: ['http'], idle: 'other zones' });
    expect(outcome).toMatchObject({ ...IN_TIME, allowed: 5 });
  });

  test('in another zone, when ECS tasks protect 1,500 hosts with five daemons each', async () => {
    const outcome = await progress({ size: 1500, protect: ['ecsTasks'], daemons: 5, idle: 'other zones' });
    expect(outcome).toMatchObject({ ...IN_TIME, calls: 1 });
  });

  test('among members that were not offered, when a call has time for only one request after another', async () => {
    const outcome = await progress({
      size: 30,
      protect: ['tag'],
      idle: 'other zones',
      offersAll: false,
      latency: 1100,
    });
    expect(outcome).toMatchObject({ ...IN_TIME, allowed: 5 });
  });

  test('when the ranking of a large fleet leaves no time to examine it', async () => {
    const outcome = await progress({ size: 1200, protect: ['tag'], prefer: ['function'], idle: 'many', latency: 700 });
    expect(outcome).toMatchObject(IN_TIME);
  });

  test('when ECS tasks protect and rank more hosts than one call can find', async () => {
    const outcome = await progress({
      size: 5000,
      protect: ['ecsTasks'],
      prefer: ['ecsTasks'],
      daemons: 1,
      idle: 'one',
    });
    expect(outcome).toMatchObject({ ...IN_TIME, calls: 2 });
  });

  test('when a slow ECS has more hosts to count than a call has requests', async () => {
    const protect = ['metric', 'ecsTasks'] as any;
    const outcome = await progress({ size: 1200, protect, daemons: 1, idle: 'one elsewhere', latency: 700 });
    expect(outcome).toMatchObject(IN_TIME);
  });

  test.each(Array.from({ length: 24 }, (_, seed) => [scenarioOf(seed, 600)]))('in time, with %j', async (scenario) => {
    expect(await progress(scenario)).toMatchObject(IN_TIME);
  });
});
