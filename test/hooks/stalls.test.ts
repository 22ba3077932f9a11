/** Each way in which a run can stop making progress shows in `HookStalled`, and goes on showing. */
import { GROUP } from '../stand-in/account';
import { endAction, NO_ACTIVE_ACTION } from '../stand-in/lifecycle';
import { agentOf, COMMAND, failing, fleetWith, lengthOf, planOf, script, stallsIn, type Plan } from './script';

const TWO_DAYS = 48 * 3600;

function draining(steps: Plan['steps'] = ['work'], seconds = Infinity) {
  const fleet = fleetWith({ drain: { steps, timeout: TWO_DAYS } });
  const calls = { work: script(fleet, 'work', seconds), tidy: script(fleet, 'tidy') };
  agentOf(fleet).run = () => ({ seconds });
  return { fleet, action: fleet.drain(fleet.aws.account.launch()), ...calls };
}

/** The first five minutes are too soon to tell. */
const FROM_THE_SECOND_PERIOD = [expect.any(Boolean), true, true, true];

test('work that takes hours is no stall, and nor is a short outage', async () => {
  const { fleet } = draining();
  fleet.after(600, () => failing(fleet, /./, 'error', 240));
  expect(await stallsIn(fleet, 24)).not.toContain(true);
});

test.each([
  ['a step is denied', /^Invoke$/, 'denied', Infinity],
  ['a step is throttled', /^Invoke$/, 'throttle', Infinity],
  ['the action cannot be confirmed', /Heartbeat|^DescribeAutoScaling/, 'denied', Infinity],
  ['heartbeats are denied', /Heartbeat/, 'denied', Infinity],
  ['the action cannot be completed', /^Complete/, 'denied', 0],
  ['Auto Scaling denies that there is an action to complete', /^Complete/, NO_ACTIVE_ACTION, 0],
])('it is a stall when %s', async (_, operation, fault, seconds) => {
  const { fleet, action } = draining(['work'], seconds);
  await fleet.sweep();
  failing(fleet, operation, fault);
  expect(await stallsIn(fleet, 4)).toEqual(FROM_THE_SECOND_PERIOD);

  const metric = fleet.logs.find(({ HookStalled }) => HookStalled);
  expect(metric).toMatchObject({ AutoScalingGroupName: GROUP, LifecycleHookName: action.hook.LifecycleHookName });
  expect(metric._aws.CloudWatchMetrics).toMatchObject([
    { Dimensions: [['AutoScalingGroupName', 'LifecycleHookName']] },
  ]);
  const stalled = { instanceId: action.instance.id, message: expect.stringMatching(/^Stalled\. \w/) };
  expect(fleet.logs).toContainEqual(expect.objectContaining(stalled));

  fleet.aws.fault = () => undefined;
  expect((await stallsIn(fleet, 3)).at(-1)).toBe(false);
});

test('a step that is denied late in a drain, when turns are fewest, is a stall within 15 minutes', async () => {
  const { fleet } = draining();
  fleet.sweeps = false;
  await fleet.run(44 * 3600);
  failing(fleet, /^Invoke$/, 'denied');
  expect(await stallsIn(fleet, 4)).toEqual(FROM_THE_SECOND_PERIOD);
});

test('a step that says it is stalled is reported in every period, however seldom it asks to be called', async () => {
  const runStep = async () => ({ status: 'waiting', detail: 'stuck', stalled: true, retryAfter: 900 } as const);
  const fleet = fleetWith({ drain: { steps: ['work'], timeout: TWO_DAYS } }, { runStep });
  fleet.drain(fleet.aws.account.launch());
  expect(await stallsIn(fleet, 12)).not.toContain(false);
});

test('a command that cannot be cancelled is a stall, and the run ends after ten minutes of trying', async () => {
  const { fleet, action } = draining([COMMAND]);
  fleet.after(10, () => endAction(fleet.aws, action, 'CONTINUE'));
  failing(fleet, /^CancelCommand/, 'denied');
  expect(await stallsIn(fleet, 3)).toEqual([false, true, true]);
  expect(fleet.executions).toMatchObject([{ status: 'SUCCEEDED' }]);
});

describe('a step that a deployment swaps out in the middle of a drain', () => {
  async function swappedOut(fault: string | undefined) {
    const given = draining(['work', 'tidy'], 3000);
    await given.fleet.run(60);
    given.fleet.addHook('terminate', planOf({ steps: ['other', 'tidy'], timeout: TWO_DAYS }));
    given.fleet.aws.fault = ({ input }) => (input.FunctionName?.endsWith(':work') ? fault as any : undefined);
    return given;
  }

  test('is a stall, and then ends, if it can no longer run', async () => {
    const { fleet, action, tidy } = await swappedOut('denied');
    expect(await stallsIn(fleet, 2)).toEqual([expect.any(Boolean), true]);
    await fleet.settle();
    expect([Math.round(lengthOf(action) / 60), tidy.length]).toEqual([12, 1]);
    expect(fleet.records[0].steps[0]).toMatchObject({ status: 'failed', detail: expect.stringMatching(/removed it/) });
  });

  test.each([undefined, 'throttle', 'error'])('is waited for if it can, whatever else goes wrong (%s)', async (fault) => {
    const { fleet } = await swappedOut(fault);
    fleet.after(1800, () => fleet.aws.fault = () => undefined);
    await fleet.settle();
    expect(fleet.records).toMatchObject([{ failedSteps: 0, timedOut: false }]);
  });
});
