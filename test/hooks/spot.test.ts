import { lengthOf } from './harness';
import { callsTo, deploying, runsOf, script, useScriptedHooks } from './scripted';

const start = useScriptedHooks();
const deployment = deploying({ drain: { steps: ['work', 'upload'] } });

function fleetOf(work: number) {
  const fleet = start(deployment());
  const instance = fleet.aws.account.launch({ market: 'spot' });
  return { fleet, instance, work: script(fleet, 'work', work), upload: script(fleet, 'upload') };
}

test.each([['another group', 'others'], ['no group', undefined]])('a warning for an instance of %s is ignored', async (_, group) => {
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
  expect([...callsTo(fleet, 'RecordLifecycleActionHeartbeat'), ...callsTo(fleet, 'CompleteLifecycleAction')]).toEqual([]);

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

test('a warning cuts short a drain that is under way, so that the later steps still run', async () => {
  const { fleet, instance, work, upload } = fleetOf(Infinity);
  fleet.drain(instance);
  await fleet.run(1800);
  const warnedAt = fleet.now;
  await fleet.warnOfSpot(instance);
  await fleet.settle();
  expect(upload).toMatchObject([{ at: warnedAt + 80_000, spotWarning: true }]);
  expect(runsOf(work)).toBe(1);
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
