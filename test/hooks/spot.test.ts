import { endAction } from '../stand-in/lifecycle';
import { agentOf, callsTo, COMMAND, failing, fleetWith, lengthOf, runsOf, script, type Plan } from './script';

function fleetOf(work: number, steps: Plan['steps'] = ['work', 'upload']) {
  const fleet = fleetWith({ drain: { steps } });
  const instance = fleet.aws.account.launch({ market: 'spot' });
  return { fleet, instance, work: script(fleet, 'work', work), upload: script(fleet, 'upload') };
}

test.each([
  ['another group', 'others'],
  ['no group', undefined],
])('a warning for an instance of %s is ignored', async (_, group) => {
  const { fleet } = fleetOf(0);
  await fleet.warnOfSpot(fleet.aws.account.launch({ market: 'spot', group }));
  expect([fleet.executions, fleet.errors]).toEqual([[], []]);
});

test('a warning starts the drain at once, with no heartbeat, and the action that follows is completed without a second run', async () => {
  const { fleet, instance, work, upload } = fleetOf(30);
  const warnedAt = fleet.now;
  await fleet.warnOfSpot(instance);
  await fleet.run(100);
  expect(work[0]).toMatchObject({ at: warnedAt, spotWarning: true });
  expect(upload).toHaveLength(1);
  expect([...callsTo(fleet, 'RecordLifecycleActionHeartbeat'), ...callsTo(fleet, 'CompleteLifecycleAction')]).toEqual(
    [],
  );

  const action = fleet.drain(instance);
  await fleet.settle();
  expect(action).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
  expect(lengthOf(action)).toBeLessThanOrEqual(5);
  expect([runsOf(work), upload.length]).toEqual([1, 1]);
  expect(fleet.records).toMatchObject([{ spotWarning: true }]);
});

test('the steps share the two minutes, however often the warning comes', async () => {
  const { fleet, instance, work, upload } = fleetOf(Infinity);
  const warnedAt = fleet.now;
  for (const delay of [0, 0, 30]) fleet.after(delay, () => fleet.warnOfSpot(instance));
  await fleet.run(120);
  expect(upload.map(({ at }) => at - warnedAt)).toEqual([80_000]);
  expect(runsOf(work)).toBe(1);
});

test('the steps do not run again when Auto Scaling notices the loss only minutes later', async () => {
  const { fleet, instance, work } = fleetOf(0);
  await fleet.warnOfSpot(instance);
  fleet.after(120, () => Object.assign(instance, { state: 'terminated' }));
  await fleet.run(600);
  const action = fleet.drain(instance);
  await fleet.settle();
  expect([action.endedBy, work.length]).toEqual(['completion', 1]);
});

describe('a warning for a drain that is under way', () => {
  async function warned(...given: Parameters<typeof fleetOf>) {
    const { fleet, instance, ...steps } = fleetOf(...given);
    agentOf(fleet).run = () => ({ seconds: given[0] });
    const action = fleet.drain(instance);
    await fleet.run(1800);
    const warnedAt = fleet.now;
    await fleet.warnOfSpot(instance);
    return { fleet, instance, action, warnedAt, ...steps };
  }

  test('has the later steps run in time, and holds the action until EC2 takes the instance', async () => {
    const { fleet, instance, action, warnedAt, work, upload } = await warned(Infinity);
    fleet.after(120, () => Object.assign(instance, { state: 'shutting-down' }));
    await fleet.settle();
    expect(work.find(({ spotWarning }) => spotWarning)!.at).toBe(warnedAt + 3000);
    expect(upload).toMatchObject([{ at: warnedAt + 80_000, spotWarning: true }]);
    expect(runsOf(work)).toBe(1);
    expect(action.endedAt! - warnedAt).toBeGreaterThanOrEqual(120_000);
    expect(action.endedAt! - warnedAt).toBeLessThanOrEqual(135_000);
    expect(fleet.records).toMatchObject([{ timedOut: true, steps: [{ status: 'timedOut' }, { status: 'done' }] }]);
    expect(fleet.executions.map(({ status }) => status)).toEqual(['ABORTED', 'SUCCEEDED']);
  });

  test.each<[Plan['steps']]>([[['work', 'upload']], [['work']], [[COMMAND, 'upload']]])(
    'loses no work if the reclaim never comes (case %#)',
    async (steps) => {
      const { fleet, action, upload } = await warned(3000, steps);
      await fleet.settle();
      expect(lengthOf(action)).toBeGreaterThanOrEqual(3000);
      expect(upload).toHaveLength(steps.length - 1);
      expect(fleet.records).toMatchObject([{ completed: true, timedOut: false, failedSteps: 0 }]);
      expect(agentOf(fleet).commands).toHaveLength(steps.includes(COMMAND) ? 1 : 0);
    },
  );

  test('cancels a command that was set aside, if the action then ends elsewhere', async () => {
    const { fleet, action } = await warned(Infinity, [COMMAND, 'work']);
    fleet.after(100, () => endAction(fleet.aws, action, 'CONTINUE'));
    await fleet.settle();
    expect(agentOf(fleet).commands).toMatchObject([{ cancelledAt: expect.any(Number) }]);
  });

  test('counts as a timeout if the action ends with the reclaim, while a step waits', async () => {
    const { fleet, action } = await warned(Infinity, ['work']);
    fleet.after(119, () => endAction(fleet.aws, action, 'CONTINUE'));
    await fleet.settle();
    expect(fleet.records).toMatchObject([{ timedOut: true, completed: false }]);
  });

  test('is heard once however often it comes, and a later one is heard too', async () => {
    const { fleet, instance, work } = await warned(Infinity, ['work']);
    for (const seconds of [0, 30, 600]) fleet.after(seconds, () => fleet.warnOfSpot(instance));
    await fleet.run(400);
    expect([fleet.executions.length, work.at(-1)!.spotWarning]).toEqual([2, false]);
    await fleet.run(210);
    expect([fleet.executions.length, work.at(-1)!.spotWarning, runsOf(work)]).toEqual([3, true, 1]);
  });

  test('counts as a timeout too if EC2 cannot be read after the reclaim', async () => {
    const { fleet, action } = await warned(Infinity, ['work']);
    failing(fleet, /^DescribeInstances/, 'throttle');
    fleet.after(300, () => endAction(fleet.aws, action, 'CONTINUE'));
    await fleet.settle();
    expect(fleet.records).toMatchObject([{ timedOut: true, spotWarning: true }]);
  });

  test('waits for a turn that the old execution may be in the middle of', async () => {
    const { fleet, instance, work } = fleetOf(Infinity);
    fleet.drain(instance);
    await fleet.run(0);
    // The history then ends with the start of the first turn.
    fleet.executions[0].state = undefined;
    const warnedAt = fleet.now;
    await fleet.warnOfSpot(instance);
    await fleet.run(60);
    expect(work.find(({ spotWarning }) => spotWarning)!.at).toBe(warnedAt + 30_000);
  });

  test('stops the old execution when the warning is delivered again, if that failed at first', async () => {
    const { fleet, instance } = fleetOf(Infinity);
    fleet.drain(instance);
    await fleet.run(600);
    failing(fleet, /^StopExecution/, 'throttle', 30);
    for (const seconds of [0, 60]) fleet.after(seconds, () => fleet.warnOfSpot(instance));
    await fleet.run(70);
    expect(fleet.executions.map(({ status }) => status)).toEqual(['ABORTED', 'RUNNING']);
  });

  test('sends no command twice, even if the old execution cannot be stopped', async () => {
    const { fleet, instance } = fleetOf(100, ['work', COMMAND]);
    const action = fleet.drain(instance);
    failing(fleet, /^StopExecution/, 'throttle');
    fleet.after(50, () => fleet.warnOfSpot(instance));
    await fleet.settle();
    expect([action.endedBy, agentOf(fleet).commands.length, fleet.errors.length]).toEqual(['completion', 1, 1]);
  });
});

test('a command that a warning starts is not killed when the two minutes are up', async () => {
  const { fleet, instance } = fleetOf(0, [COMMAND, 'upload']);
  agentOf(fleet).run = () => ({ seconds: 600 });
  await fleet.warnOfSpot(instance);
  await fleet.run(30);
  const action = fleet.drain(instance);
  await fleet.settle();
  expect(lengthOf(action)).toBeGreaterThanOrEqual(570);
  expect(fleet.records).toMatchObject([{ steps: [{ status: 'done' }, { status: 'done' }] }]);
});

test.each([0, Infinity])('a warning that comes to nothing leaves a later drain all its steps and time (work: %s s)', async (seconds) => {
  const { fleet, instance } = fleetOf(seconds);
  await fleet.warnOfSpot(instance);
  fleet.after(1, () => fleet.warnOfSpot(instance));
  await fleet.settle(185);
  const work = script(fleet, 'work', 600);
  const action = fleet.drain(instance);
  await fleet.settle();
  expect(lengthOf(action)).toBeGreaterThanOrEqual(600);
  expect(work.some(({ spotWarning }) => spotWarning)).toBe(false);
});

test.each<[Plan['steps'], number]>([
  [['work'], 1],
  [[{ kind: 'wait', seconds: 5 }], 0],
])('a warning that comes to nothing is reported if a step may have stopped the worker (case %#)', async (steps, stalls) => {
  const { fleet, instance } = fleetOf(0, steps);
  await fleet.warnOfSpot(instance);
  await fleet.settle();
  expect(fleet.logs.filter(({ HookStalled }) => HookStalled === 1)).toHaveLength(stalls);
});
