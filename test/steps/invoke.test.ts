import { fleetWith, lengthOf } from '../hooks/script';
import { privateDnsNameOf } from '../stand-in/ec2';
import { functionsState } from '../stand-in/lambda-invoke';

const start = () => fleetWith({ drain: { steps: ['own'], timeout: 600, onFailure: 'ABANDON' } });

/** The function gives these replies in turn, and throws those that are errors. */
async function drainWith(...replies) {
  const fleet = start();
  const requests: any[] = [];
  fleet.aws.account.state(functionsState).set('own', (request) => {
    const reply = replies[requests.push(request) - 1];
    return reply instanceof Error ? Promise.reject(reply) : reply;
  });
  const instance = fleet.aws.account.launch();
  const action = fleet.drain(instance);
  await fleet.settle();
  return { action, instance, requests, report: fleet.records[0].steps[0], logs: JSON.stringify(fleet.logs) };
}

test('the function gets the documented request, and is called again with its state when it asks', async () => {
  const { action, instance, requests, report } = await drainWith(
    { status: 'waiting', state: { left: 2 }, retryAfterSeconds: 45 },
    { status: 'done', detail: 'empty' },
  );
  expect(requests[0]).toEqual({
    instanceId: instance.id,
    privateIpAddress: instance.privateAddress,
    privateDnsName: privateDnsNameOf(instance),
    availabilityZone: instance.zone,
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

test.each([
  [undefined, 'CONTINUE'],
  [{ status: 'DONE' }, 'CONTINUE'],
  [{ status: 'failed' }, 'ABANDON'],
])('the reply %j ends as %s', async (reply, result) => {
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

test('the function is not called without addresses because EC2 throttles, and they cost no call of their own', async () => {
  const fleet = start();
  const requests: any[] = [];
  fleet.aws.account
    .state(functionsState)
    .set('own', (request) => ({ status: requests.push(request) < 9 ? 'waiting' : 'done' }));
  fleet.aws.fault = ({ service }) =>
    service === 'ec2' && fleet.aws.calls.filter((call) => call.error === 'RequestLimitExceeded').length < 4
      ? 'throttle'
      : undefined;
  fleet.drain(fleet.aws.account.launch());
  await fleet.settle();
  expect(requests.map(({ privateIpAddress }) => privateIpAddress)).toEqual(Array(9).fill('127.0.0.1'));
  expect(fleet.aws.calls.filter(({ service, error }) => service === 'ec2' && !error).length).toBeLessThan(9);
});
