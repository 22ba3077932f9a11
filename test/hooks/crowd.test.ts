import { burst, longDrains } from './crowd';
import { agentOf, failing, fleetWith, lengthOf, script } from './script';

test('300 launches at the rate of 2,000 a minute all succeed, and never call at three times a limit', async () => {
  const { lost, commands, calls } = await burst('launch', 300, 9);
  expect([lost, commands]).toEqual([0, 300]);
  expect(calls.share).toBeLessThan(3);
});

test('60 Spot drains that are open for hours use under a fifth of every limit', async () => {
  const { open, average } = await longDrains(60);
  expect(open).toBe(60);
  expect(average.share).toBeLessThan(0.2);
});

function launching(count: number, timeout = 900) {
  const fleet = fleetWith({ launch: { steps: ['work'], timeout }, drain: { steps: ['work'] } });
  const work = script(fleet, 'work', 15);
  return { fleet, work, actions: Array.from({ length: count }, () => fleet.launch(fleet.aws.account.launch())) };
}

test('twenty actions at once do not queue', async () => {
  const { fleet, actions } = launching(20);
  await fleet.settle();
  expect(new Set(actions.map(lengthOf))).toEqual(new Set([15]));
});

test('a run that queues for longer than its timeout and its heartbeat timeout loses nothing by it', async () => {
  const { fleet, actions } = launching(1, 30);
  for (let n = 0; n < 2000; n++) fleet.addExecution('launch', `i-${n}-1`, {});
  await fleet.run(1200);
  expect(actions).toMatchObject([{ result: 'CONTINUE', endedBy: 'completion' }]);
  expect(lengthOf(actions[0])).toBeGreaterThan(780);
});

test('a Spot warning takes a drain out of the queue, and one that starts a drain skips it', async () => {
  const { fleet, work } = launching(0);
  for (let n = 0; n < 2000; n++) fleet.addExecution('terminate', `i-${n}-1`, {});
  const instances = [0, 1].map(() => fleet.aws.account.launch({ market: 'spot' }));
  fleet.drain(instances[0]);
  await fleet.run(100);
  expect(work).toEqual([]);
  for (const instance of instances) await fleet.warnOfSpot(instance);
  await fleet.run(3);
  expect(work.map(({ instanceId }) => instanceId)).toEqual([instances[1].id, instances[0].id]);
});

test.each([['denied', 15, 15], ['throttle', 90, 135]])('a queue whose reading is %s holds nobody up for long', async (fault, least, most) => {
  const { fleet, actions } = launching(1);
  failing(fleet, /^ListExecutions/, fault);
  await fleet.settle();
  expect(actions[0].result).toBe('CONTINUE');
  expect(lengthOf(actions[0])).toBeGreaterThanOrEqual(least);
  expect(lengthOf(actions[0])).toBeLessThanOrEqual(most);
});

test('a launch in a crowd is asked often as its timeout nears, so that a late answer counts', async () => {
  const fleet = fleetWith({ launch: { steps: [{ kind: 'awaitHttp', port: 80, path: '/' }] } });
  const action = fleet.launch(fleet.aws.account.launch());
  fleet.after(1, () => Array.from({ length: 2000 }, (_, n) => fleet.addExecution('launch', `i-${n}-1`, {})));
  agentOf(fleet).run = () => ({ exitStatus: fleet.seconds < 840 ? 75 : 0 });
  await fleet.run(1000);
  expect(action.result).toBe('CONTINUE');
});
