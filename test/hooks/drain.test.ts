import { GROUP } from '../stand-in/account';
import { ec2 } from '../stand-in/ec2';
import { endAction, lifecycleState, NO_ACTIVE_ACTION } from '../stand-in/lifecycle';
import { agentOf, callsTo, COMMAND, failing, fleetWith, lengthOf, planOf, runsOf, script, type Plan } from './script';

const twoSteps: Plan = { steps: ['work', 'tidy'], timeout: 1800, onFailure: 'ABANDON' };
const oneStep: Plan = { ...twoSteps, steps: ['work'] };
const longDrain: Plan = { steps: ['work'], timeout: 4 * 3600 };
const command: Plan = { steps: [COMMAND] };

function draining(drain = oneStep, work = 0, status = 'done') {
  const fleet = fleetWith({ drain });
  const steps = { work: script(fleet, 'work', work, status), tidy: script(fleet, 'tidy') };
  const instance = fleet.aws.account.launch();
  return { fleet, instance, action: fleet.drain(instance), ...steps };
}

describe('a drain', () => {
  test('runs its steps in order, and then lets the instance go', async () => {
    const { fleet, action, work, tidy } = draining(twoSteps, 90);
    await fleet.settle();
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(lengthOf(action)).toBe(90);
    expect(tidy.map(({ at }) => at)).toEqual([work.at(-1)!.at]);
    expect(tidy[0].runId).not.toBe(work[0].runId);
    expect(fleet.errors).toEqual([]);
  });

  test('records a failed step, runs the later ones, and ends as onFailure says', async () => {
    const { fleet, action, tidy } = draining(twoSteps, 0, 'failed');
    await fleet.settle();
    expect(tidy).toHaveLength(1);
    expect(action.result).toBe('ABANDON');
    expect(fleet.records).toMatchObject([
      { failedSteps: 1, timedOut: false, steps: [{ status: 'failed' }, { status: 'done' }] },
    ]);
  });

  test('of three hours never lets the heartbeat timeout come near, and completes once', async () => {
    const { fleet, action } = draining(longDrain, 3 * 3600);
    await fleet.settle();
    const beats = [action.startedAt, ...action.heartbeats, action.endedAt!];
    expect(Math.max(...beats.slice(1).map((at, n) => at - beats[n])) / 1000).toBeLessThan(
      action.hook.HeartbeatTimeout! / 10,
    );
    expect(lengthOf(action)).toBeGreaterThanOrEqual(3 * 3600);
    expect(lengthOf(action)).toBeLessThanOrEqual(3 * 3600 + 60);
    expect(callsTo(fleet, 'CompleteLifecycleAction')).toHaveLength(1);
    // The cost in docs/hooks.md rests on this.
    expect(fleet.executions.map(({ state }) => state.turns)).toEqual([265]);
  });

  test('of work that never ends gives the configured result at the timeout, and a metric', async () => {
    const { fleet, action } = draining(oneStep, Infinity);
    await fleet.settle();
    expect(action).toMatchObject({ result: 'ABANDON', endedBy: 'completion' });
    expect(lengthOf(action)).toBe(1800);
    const [metrics, ...more] = fleet.logs.filter((line) => line._aws);
    expect(more).toEqual([]);
    expect(metrics).toMatchObject({ AutoScalingGroupName: GROUP, LifecycleHookName: action.hook.LifecycleHookName });
    expect(metrics).toMatchObject({
      HookTimedOut: 1,
      HookAbandoned: 1,
      HookContinued: 0,
      HookFailedSteps: 0,
      HookDuration: 1800,
    });
    expect(metrics._aws.CloudWatchMetrics).toMatchObject([
      { Namespace: 'CdkScaleIn', Dimensions: [['AutoScalingGroupName', 'LifecycleHookName']] },
    ]);
  });

  test('gives up on endless work early enough for the later steps', async () => {
    const { fleet, action, tidy } = draining(twoSteps, Infinity);
    await fleet.settle();
    expect(tidy.map(({ at }) => (at - action.startedAt) / 1000)).toEqual([1500]);
  });

  test('keeps waiting through twenty minutes of errors', async () => {
    const { fleet, action } = draining(oneStep, 0);
    failing(fleet, /^Invoke$/, 'denied', 1200);
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(1200);
  });

  test('does not count the time for which it is throttled towards its timeout', async () => {
    const { fleet, action } = draining(oneStep, 1500);
    failing(fleet, /^Invoke$/, 'throttle', 2400);
    await fleet.settle();
    expect(fleet.records).toMatchObject([{ result: 'CONTINUE', completed: true, timedOut: false }]);
    expect(lengthOf(action)).toBeGreaterThanOrEqual(3900);
  });

  test('that is throttled for good ends an hour after its timeout', async () => {
    const { fleet, action } = draining();
    failing(fleet, /^Invoke$/, 'throttle');
    await fleet.settle();
    expect([action.endedBy, lengthOf(action)]).toEqual(['completion', 1800 + 3600]);
  });

  test('goes on when its token is refused in one check, and again in a later one', async () => {
    const { fleet, action, work } = draining(oneStep, 600);
    let refusals = 0;
    for (const seconds of [1, 300]) fleet.after(seconds, () => refusals = 2);
    fleet.aws.fault = ({ input }) => (input.LifecycleActionToken && refusals-- > 0 ? NO_ACTIVE_ACTION : undefined);
    await fleet.settle();
    expect(fleet.aws.calls.filter(({ error }) => error === 'ValidationError')).toHaveLength(4);
    expect([action.endedBy, fleet.executions.length, runsOf(work)]).toEqual(['completion', 1, 1]);
  });

  test.each([
    ['throttled', 'throttle'],
    ['denied for no reason', NO_ACTIVE_ACTION],
  ])('loses no work when every later heartbeat is %s', async (_, fault) => {
    const { fleet, action, work } = draining(oneStep, 1700);
    await fleet.run(1);
    failing(fleet, /Heartbeat/, fault);
    await fleet.settle();
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(lengthOf(action)).toBeGreaterThanOrEqual(1700);
    expect(runsOf(work)).toBe(1);
  });

  test('runs its steps though no heartbeat ever gets through and EC2 cannot be read', async () => {
    const { fleet, action } = draining(command);
    failing(fleet, /Heartbeat|^DescribeInstances/, 'throttle');
    await fleet.settle();
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(agentOf(fleet).commands).toHaveLength(1);
  });

  test('starts no further step once someone else has completed the action', async () => {
    const { fleet, action, tidy } = draining(twoSteps, 30);
    fleet.after(20, () => endAction(fleet.aws, action, 'CONTINUE'));
    await fleet.settle();
    expect(tidy).toEqual([]);
    expect(fleet.records).toMatchObject([{ completed: false }]);
    expect(fleet.records[0].result).toBeUndefined();
  });

  test('starts no further step while it cannot tell whether the action is still open', async () => {
    const { fleet, action, tidy } = draining(twoSteps, 30);
    fleet.after(20, () => {
      endAction(fleet.aws, action, 'CONTINUE');
      failing(fleet, /Heartbeat|^DescribeAutoScaling/, 'error', 200);
    });
    await fleet.settle();
    expect(tidy).toEqual([]);
  });

  test('sends its command once though every turn has to be taken twice', async () => {
    const { fleet, action } = draining(command);
    let turns = 0;
    fleet.losesReply = () => turns++ % 2 === 0;
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(agentOf(fleet).commands).toHaveLength(1);
  });

  test('keeps the steps that it began with when a deployment changes them', async () => {
    const { fleet, action, tidy } = draining(twoSteps, 60);
    await fleet.run(30);
    fleet.addHook('terminate', planOf(oneStep));
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(tidy).toHaveLength(1);
  });
});

describe('an instance that is not running', () => {
  test.each(['stopped', 'stopping', 'shutting-down', 'terminated'])('is released at once when it is %s, with no command', async (state) => {
    const { fleet, instance, action } = draining(command);
    instance.state = state;
    await fleet.settle();
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(lengthOf(action)).toBe(0);
    expect(fleet.aws.actions.filter((name) => name.startsWith('ssm:'))).toEqual([]);
  });

  test('still has its function steps run, which may have something to clean up', async () => {
    const { fleet, instance, work } = draining();
    instance.state = 'terminated';
    await fleet.settle();
    expect(work).toHaveLength(1);
  });

  test('keeps the address that it had, for a step that has to deregister it', async () => {
    const { fleet, instance, tidy } = draining(twoSteps, 30);
    fleet.after(20, () => Object.assign(instance, { state: 'terminated', privateAddress: '' }));
    await fleet.settle();
    expect(tidy).toMatchObject([{ privateIpAddress: '127.0.0.1' }]);
  });

  test('is noticed when it dies in the middle of a command', async () => {
    const { fleet, instance, action } = draining(command);
    agentOf(fleet).run = () => ({ seconds: Infinity });
    fleet.after(100, () => Object.assign(instance, { state: 'terminated' }));
    await fleet.settle();
    expect(lengthOf(action)).toBeLessThan(200);
  });
});

describe('completion', () => {
  test.each([
    ['says that no action is active', NO_ACTIVE_ACTION],
    ['is throttled', 'throttle'],
  ])('is tried again if it %s while the instance waits', async (_, fault) => {
    const { fleet, action, work } = draining();
    failing(fleet, /^Complete/, fault, 400);
    await fleet.settle();
    expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(work).toHaveLength(1);
    expect(fleet.records).toMatchObject([{ result: 'CONTINUE', completed: true }]);
  });

  test('stops as a success if no action is active and the instance has gone', async () => {
    const { fleet, action } = draining();
    fleet.aws.fault = ({ operation }) =>
      void (operation === 'CompleteLifecycleAction' && endAction(fleet.aws, action, 'CONTINUE'));
    await fleet.settle();
    expect(callsTo(fleet, 'CompleteLifecycleAction')).toHaveLength(1);
    expect(fleet.executions).toMatchObject([{ status: 'SUCCEEDED' }]);
    expect(fleet.records).toMatchObject([{ result: 'CONTINUE', failedSteps: 0 }]);
  });

  test('that is never allowed lets the action time out, and the steps do not run again', async () => {
    const { fleet, action, work } = draining();
    failing(fleet, /^Complete/, 'denied');
    await fleet.settle();
    expect(action.endedBy).toBe('timeout');
    expect(work).toHaveLength(1);
  });

  test('is final while another hook still holds the instance', async () => {
    const fleet = fleetWith({ drain: oneStep });
    const work = script(fleet, 'work');
    const { hooks } = fleet.aws.account.state(lifecycleState);
    hooks.push({ ...hooks[0], LifecycleHookName: 'theirs', HeartbeatTimeout: 600 });
    const instance = fleet.aws.account.launch({ market: 'spot' });
    fleet.drain(instance);
    fleet.after(200, () => fleet.warnOfSpot(instance));
    await fleet.settle();
    expect(fleet.aws.account.state(lifecycleState).actions.map(({ endedBy }) => endedBy)).toEqual([
      'completion',
      'timeout',
    ]);
    expect(work).toHaveLength(1);
    expect(fleet.records).toHaveLength(1);
  });
});

describe('when EC2 leaves the instance out of a reply', () => {
  const busy: any = {
    steps: ['work', { kind: 'awaitSignal', signal: { kind: 'tag', key: 'jobs' }, atMost: 0 }],
    timeout: 1800,
  };
  afterEach(() => jest.restoreAllMocks());

  /** Drains an instance whose work never ends. EC2 lists nothing in the spans of seconds for which `isEmpty` holds. */
  async function drainWith(isEmpty: (seconds: number) => boolean) {
    const { fleet, instance, action } = draining(busy);
    instance.tags.jobs = '1';
    const describeInstances = ec2.operations.DescribeInstances;
    jest
      .spyOn(ec2.operations, 'DescribeInstances')
      .mockImplementation((...args) =>
        isEmpty((fleet.now - action.startedAt) / 1000) ? { reservationSet: [] } : describeInstances(...args));
    await fleet.settle();
    return [lengthOf(action), fleet.records[0].steps[1].status];
  }

  test('a drain that has seen it running keeps it, however long that lasts', async () => {
    expect(await drainWith((seconds) => seconds > 30 && seconds < 600)).toEqual([1800, 'timedOut']);
  });

  test('a drain that has yet to see it reads again, and keeps it', async () => {
    expect(await drainWith((seconds) => seconds < 8)).toEqual([1800, 'timedOut']);
  });

  test('a drain that never sees it ends after ten seconds', async () => {
    expect(await drainWith(() => true)).toEqual([10, 'skipped']);
  });
});
