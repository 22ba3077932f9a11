import { step } from '../../lambda/steps/await-signal.step';
import { lengthOf, MemoryFleet } from '../hooks/memory';
import { stallsIn } from '../hooks/script';
import { Servers } from '../signals/servers';
import { cloudWatch, cloudWatchState } from '../stand-in/cloudwatch';
import { ecs, ecsState } from '../stand-in/ecs';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';

const servers = new Servers();
let value: number | undefined;
let isDown = false;
beforeAll(() => servers.add((_request, response) => response.writeHead(isDown ? 503 : 200).end(String(value))));
afterAll(() => servers.stop());

const reportsOf = (fleet) => fleet.records[0].steps;
const metric = (given = {}) => ({
  kind: 'metric',
  namespace: 'Game',
  name: 'Players',
  statistic: 'Maximum',
  period: 300,
  instanceDimension: 'InstanceId',
  ...given,
});

function awaiting(signal, atMost = 0, transition: 'launch' | 'terminate' = 'terminate'): MemoryFleet {
  const fleet = new MemoryFleet([cloudWatch, ecs, lambdaInvoke]);
  // Virtual time has to stand still while a real socket answers. The address is known, so AWS is not asked.
  const overSocket = (settings, state, context) =>
    fleet.hold(step(settings, state, { ...context, abortSignal: new AbortController().signal }));
  const steps = [{ kind: 'awaitSignal', signal, atMost }] as const;
  const timeout = transition === 'launch' ? 900 : 3600;
  fleet.addHook(
    transition,
    { steps, timeout, onFailure: 'ABANDON' },
    { runStep: signal.kind === 'http' ? overSocket : undefined },
  );
  return fleet;
}

/** Each signal, and how to make the world show it `value`. */
const SIGNALS = {
  metric: [() => metric({ period: 60 }), (_account, instance) => (instance.metrics.Players = value)],
  tag: [() => ({ kind: 'tag', key: 'jobs' }), (_account, instance) => (instance.tags.jobs = String(value))],
  http: [() => ({ kind: 'http', port: servers.port, path: '/jobs' }), () => {}],
  fromFunction: [
    () => ({ kind: 'function', arn: 'own' }),
    (account, { id }) => account.state(functionsState).set('own', () => ({ values: { [id]: value } })),
  ],
  ecsTasks: [() => ({ kind: 'ecsTasks', cluster: 'workers' }), (account, { id }) => {
    account.state(ecsState).hosts.clear();
    account.state(ecsState).services.set('logs', 'DAEMON');
    account.state(ecsState).register(id, 'logs', ...Array(value ?? 2).fill('web'));
  }],
} as Record<string, any>;

test.each(Object.keys(SIGNALS))('%s is waited for while it is high, without a value or unreadable, until it is at the limit', async (name) => {
  const [signal, show] = SIGNALS[name];
  const fleet = awaiting(signal(), 1);
  const instance = fleet.aws.account.launch();
  const set = (next?: number) => {
    value = next;
    show(fleet.aws.account, instance);
  };
  set(2);
  fleet.after(70, () => set(undefined));
  fleet.after(140, () => {
    set(1);
    isDown = true;
    fleet.aws.fault = ({ service }) => (service === 'autoscaling' ? undefined : 'denied');
  });
  fleet.after(210, () => {
    isDown = false;
    fleet.aws.fault = () => undefined;
  });
  const action = fleet.drain(instance);
  await fleet.settle();
  expect(reportsOf(fleet)).toMatchObject([{ status: 'done', detail: expect.stringMatching(/ is 1$/) }]);
  expect(lengthOf(action)).toBeGreaterThanOrEqual(210);
  expect(lengthOf(action)).toBeLessThanOrEqual(270);
});

test.each([[undefined, true], ['5', false]])('a tag of %s for a quarter of an hour is reported as stalled: %s', async (jobs, stalled) => {
  const fleet = awaiting({ kind: 'tag', key: 'jobs' });
  const action = fleet.drain(fleet.aws.account.launch({ tags: jobs ? { jobs } : {} }));
  expect([await stallsIn(fleet, 3), action.result]).toEqual([[false, stalled, stalled], undefined]);
});

describe('a metric', () => {
  test.each([{}, { ifMissing: 0 }, { statistic: 'Sum' }])('with %j does not release an instance on a datapoint from before the step', async (props) => {
    const fleet = awaiting(metric(props));
    const instance = fleet.aws.account.launch();
    instance.metrics.Players = 0;
    fleet.after(200, () => (instance.metrics.Players = 5));
    fleet.after(1000, () => (instance.metrics.Players = 0));
    const action = fleet.drain(instance);
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(1000);
  });

  test('with no datapoint at all takes ifMissing', async () => {
    const fleet = awaiting(metric({ ifMissing: 0 }));
    const action = fleet.drain(fleet.aws.account.launch());
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeLessThan(60);
  });

  test.each([0, 120, 299])('of the default period, begun %d s into a launch and published three minutes late, fits the default timeout', async (offset) => {
    const fleet = awaiting(metric(), 0, 'launch');
    const action = fleet.launch(fleet.aws.account.launch());
    const first = action.startedAt / 1000 + offset;
    fleet.aws.account.state(cloudWatchState).datapoints = () => [300, 0, -300, -600]
      .map((after) => ({ at: first + after, value: 0 }))
      .filter(({ at }) => at + 300 + 180 <= fleet.now / 1000);
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(offset + 480);
  });
});
