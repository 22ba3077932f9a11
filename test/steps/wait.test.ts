import { fleetWith, lengthOf } from '../hooks/script';

const start = () =>
  fleetWith({
    drain: {
      steps: [
        { kind: 'wait', seconds: 3000 },
        { kind: 'wait', seconds: 5 },
      ],
      onFailure: 'ABANDON',
    },
  });

test('the wait ends on time, even on an instance that has stopped', async () => {
  const fleet = start();
  const action = fleet.drain(fleet.aws.account.launch({ state: 'stopped' }));
  await fleet.settle();
  expect([action.result, lengthOf(action)]).toEqual(['CONTINUE', 3005]);
});

test('a Spot warning cuts it short, with no failure, and the next step runs before the instance goes', async () => {
  const fleet = start();
  const instance = fleet.aws.account.launch({ market: 'spot' });
  const action = fleet.drain(instance);
  fleet.after(600, () => fleet.warnOfSpot(instance));
  await fleet.settle();
  expect(fleet.records[0].steps).toMatchObject([
    { status: 'done', detail: 'cut short by a Spot warning' },
    { status: 'done', seconds: 5 },
  ]);
  expect(action.result).toBe('CONTINUE');
  expect(lengthOf(action)).toBeLessThanOrEqual(720);
});
