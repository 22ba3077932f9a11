import { Duration } from 'aws-cdk-lib';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { HookStep, Signal } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { Servers } from '../signals/servers';
import { cloudWatch, cloudWatchState } from '../stand-in/cloudwatch';
import { ecs, ecsState } from '../stand-in/ecs';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { hooked, reportsOf } from './hooked';

const start = useHooks(cloudWatch, ecs, lambdaInvoke);
const servers = new Servers();
let value: number | undefined;
beforeAll(() => servers.add((_request, response) => response.end(String(value))));
afterAll(() => servers.stop());

/** Each signal, and how to make the world show it `value`. */
const SIGNALS = {
  metric: [() => Signal.cpuUtilization({ period: Duration.minutes(1) }), (_account, instance) => (instance.metrics.CPUUtilization = value)],
  tag: [() => Signal.tag('jobs'), (_account, instance) => (instance.tags.jobs = String(value))],
  http: [() => Signal.http({ port: servers.port, path: '/jobs' }), () => {}],
  fromFunction: [
    (stack) => Signal.fromFunction(lambda.Function.fromFunctionName(stack, 'Own', 'own')),
    (account, { id }) => account.state(functionsState).set('own', () => ({ values: { [id]: value } })),
  ],
  ecsTasks: [(stack) => Signal.ecsTasks(new Cluster(stack, 'Cluster')), (account, { id }) => {
    account.state(ecsState).hosts.clear();
    account.state(ecsState).services.set('logs', 'DAEMON');
    account.state(ecsState).register(id, 'logs', ...Array(value ?? 2).fill('web'));
  }],
} as Record<string, any>;

test.each(Object.keys(SIGNALS))('%s is waited for while it is high, without a value or unreadable, until it is at the limit', async (name) => {
  const [signal, show] = SIGNALS[name];
  const fleet = start(hooked(({ stack }) => [HookStep.awaitSignal(signal(stack), 1)], { inVpc: name === 'http', timeout: Duration.minutes(20) })());
  const instance = fleet.aws.account.launch();
  const set = (next?: number) => {
    value = next;
    show(fleet.aws.account, instance);
  };
  set(2);
  fleet.after(70, () => set(undefined));
  fleet.after(140, () => {
    set(1);
    fleet.aws.fault = ({ service }) => (service === 'autoscaling' ? undefined : 'denied');
  });
  fleet.after(210, () => (fleet.aws.fault = () => undefined));
  const action = fleet.drain(instance);
  await fleet.settle();
  expect(reportsOf(fleet)).toMatchObject([{ status: 'done', detail: expect.stringMatching(/ is 1$/) }]);
  expect(lengthOf(action)).toBeGreaterThanOrEqual(210);
  expect(lengthOf(action)).toBeLessThanOrEqual(270);
});

describe('a metric', () => {
  const players = (props = {}) => HookStep.awaitSignal(Signal.metric({ metricNamespace: 'Game', metricName: 'Players', ...props }), 0);

  test.each([{}, { ifMissing: 0 }, { statistic: 'Sum' }])('with %j does not release an instance on a datapoint from before the step', async (props) => {
    const fleet = start(hooked(() => [players(props)])());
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
    const fleet = start(hooked(() => [players({ ifMissing: 0 })])());
    const action = fleet.drain(fleet.aws.account.launch());
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeLessThan(60);
  });

  const launch = hooked(() => [players()], { launch: true });
  test.each([0, 120, 299])('of the default period, begun %d s into a launch and published three minutes late, fits the default timeout', async (offset) => {
    const fleet = start(launch());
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
