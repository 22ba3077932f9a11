import { Duration } from 'aws-cdk-lib';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { HookStep, Signal } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { Servers } from '../signals/servers';
import { cloudWatch } from '../stand-in/cloudwatch';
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
  metric: [() => Signal.cpuUtilization(), (_account, instance) => (instance.metrics.CPUUtilization = value)],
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
