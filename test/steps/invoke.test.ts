import { Duration } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { HookStep } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { hooked, reportsOf } from './hooked';

const start = useHooks(lambdaInvoke);
const deployment = hooked(({ stack }) => [HookStep.invoke(lambda.Function.fromFunctionName(stack, 'Own', 'own'))], { timeout: Duration.minutes(10) });

/** The function gives these replies in turn, and throws those that are errors. */
async function drainWith(...replies) {
  const fleet = start(deployment());
  const requests: any[] = [];
  fleet.aws.account.state(functionsState).set('own', (request) => {
    const reply = replies[requests.push(request) - 1];
    return reply instanceof Error ? Promise.reject(reply) : reply;
  });
  const instance = fleet.aws.account.launch();
  const action = fleet.drain(instance);
  await fleet.settle();
  return { action, instance, requests, report: reportsOf(fleet)[0], logs: JSON.stringify(fleet.logs) };
}

test('the function gets the documented request, and is called again with its state when it asks', async () => {
  const { action, instance, requests, report } = await drainWith({ status: 'waiting', state: { left: 2 }, retryAfterSeconds: 45 }, { status: 'done', detail: 'empty' });
  expect(requests[0]).toEqual({
    instanceId: instance.id,
    autoScalingGroupName: 'workers',
    lifecycleHookName: action.hook.LifecycleHookName,
    transition: 'terminate',
    origin: 'AutoScalingGroup',
    destination: 'EC2',
    spotWarning: false,
    deadline: new Date(action.startedAt + 600_000).toISOString(),
    runId: expect.any(String),
  });
  expect(requests[1]).toEqual({ ...requests[0], state: { left: 2 } });
  expect([action.result, lengthOf(action), report.detail]).toEqual(['CONTINUE', 45, 'empty']);
});

test.each([[undefined, 'CONTINUE'], [{ status: 'DONE' }, 'CONTINUE'], [{ status: 'failed' }, 'ABANDON']])('the reply %j ends as %s', async (reply, result) => {
  const { action, requests } = await drainWith(reply);
  expect([action.result, requests.length]).toEqual([result, 1]);
});

test.each([
  [new Error('no database'), 'no database'],
  [{ statusCode: 200 }, 'its status must be'],
  [false, 'its status must be'],
  [Buffer.from('<html>'), 'not JSON'],
  [{ status: 'waiting', state: 'x'.repeat(9000) }, 'at most 8192'],
])('an error or unreadable reply is logged and decides nothing (%#)', async (reply, message) => {
  const { action, requests, logs } = await drainWith({ status: 'waiting', state: 1 }, reply, { status: 'done' });
  expect([action.result, requests.map(({ state }) => state)]).toEqual(['CONTINUE', [undefined, 1, 1]]);
  expect(logs).toContain(message);
});
