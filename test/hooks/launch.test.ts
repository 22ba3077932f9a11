import { endAction } from '../stand-in/lifecycle';
import { agentOf, fleetWith, lengthOf, runsOf, script } from './script';

const both: any = { launch: { steps: ['prepare', 'check'] }, drain: { steps: ['work'] } };
const readiness = { launch: { steps: ['prepare', { kind: 'awaitHttp', port: 8080, path: '/ready' }] } };

function fleetOf(hooks = both, prepare = 0, status = 'done') {
  const fleet = fleetWith(hooks);
  fleet.aws.account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
  const steps = {
    prepare: script(fleet, 'prepare', prepare, status),
    check: script(fleet, 'check'),
    work: script(fleet, 'work', 30),
  };
  return { fleet, instance: fleet.aws.account.launch(), ...steps };
}

describe('a launch', () => {
  test('of the first two instances checks both', async () => {
    const { fleet, instance } = fleetOf(readiness);
    const instances = [instance, fleet.aws.account.launch()];
    instances.forEach((one) => fleet.launch(one));
    await fleet.settle();
    expect(agentOf(fleet).commands.map(({ instanceId }) => instanceId)).toEqual(instances.map(({ id }) => id));
    expect(instances.map(({ lifecycleState }) => lifecycleState)).toEqual(['InService', 'InService']);
  });

  test('is abandoned at its first failed step', async () => {
    const { fleet, instance, check } = fleetOf(both, 0, 'failed');
    const action = fleet.launch(instance);
    await fleet.settle();
    expect(action).toMatchObject({ result: 'ABANDON', endedBy: 'completion' });
    expect(check).toEqual([]);
  });

  test('gives one step all of its fifteen minutes, and is then abandoned', async () => {
    const { fleet, instance, check } = fleetOf(both, Infinity);
    const action = fleet.launch(instance);
    await fleet.settle();
    expect([action.result, lengthOf(action), check]).toEqual(['ABANDON', 900, []]);
  });

  test.each(['terminated', 'stopped'])('of an instance that is %s is abandoned at once', async (state) => {
    const { fleet, instance, prepare } = fleetOf(readiness);
    const action = fleet.launch(Object.assign(instance, { state }));
    await fleet.settle();
    expect([action.result, lengthOf(action), prepare, agentOf(fleet).commands]).toEqual(['ABANDON', 0, [], []]);
  });

  test('goes ahead for an instance that EC2 has not heard of yet', async () => {
    const { fleet, instance, check } = fleetOf();
    fleet.aws.account.instances.delete(instance.id);
    const action = fleet.launch(instance);
    await fleet.settle();
    expect([action.result, check.length]).toEqual(['CONTINUE', 1]);
  });
});

describe.each([['with its events', false], ['with every event lost', true]])('a warm instance, %s,', (_, lost) => {
  test('enters the pool unready, and has to be ready to enter service', async () => {
    const { fleet, instance, prepare } = fleetOf(readiness);
    agentOf(fleet).run = () => ({ exitStatus: 1 });
    const intoPool = fleet.launch(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
    expect(intoPool).toMatchObject({ result: 'CONTINUE', endedBy: 'completion' });
    expect(agentOf(fleet).commands).toEqual([]);

    const intoService = fleet.launch(instance, { origin: 'WarmPool', lost });
    await fleet.settle();
    expect(intoService).toMatchObject({ result: 'ABANDON', endedBy: 'completion' });
    expect(prepare.map(({ destination }) => destination)).toEqual(['WarmPool', 'AutoScalingGroup']);
  });

  test('is given time to wake before it is checked', async () => {
    const { fleet, instance } = fleetOf(readiness);
    const action = fleet.launch(Object.assign(instance, { state: 'stopped' }), { origin: 'WarmPool', lost });
    fleet.after(90, () => Object.assign(instance, { state: 'running' }));
    await fleet.settle();
    expect([action.result, agentOf(fleet).commands.length]).toEqual(['CONTINUE', 1]);
  });

  test('meets only the drain steps on its way back to the pool, though the state is that of a launch', async () => {
    const { fleet, instance, prepare, work } = fleetOf();
    const action = fleet.drain(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
    expect([action.endedBy, runsOf(work), prepare]).toEqual(['completion', 1, []]);
  });
});

test('an instance that drains into the pool twice runs its steps twice, though the second event is lost', async () => {
  const { fleet, instance, work } = fleetOf();
  for (const lost of [false, true]) {
    const action = fleet.drain(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
    expect(action.endedBy).toBe('completion');
    fleet.launch(instance, { origin: 'WarmPool' });
    await fleet.settle();
  }
  expect(runsOf(work)).toBe(2);
});

test.each([false, true])('each root volume replacement runs both hooks (events lost: %s)', async (lost) => {
  const { fleet, instance, work, check } = fleetOf();
  const route = { origin: undefined, destination: undefined, replacesRootVolume: true, lost };
  for (let n = 0; n < 2; n++) {
    fleet.drain(instance, route);
    await fleet.settle();
    fleet.launch(instance, route);
    await fleet.settle();
  }
  expect([runsOf(work), runsOf(check), instance.lifecycleState]).toEqual([2, 2, 'InService']);
});

test.each([false, true])('a launch that waits in ReplacingRootVolume:Wait runs its steps too (event lost: %s)', async (lost) => {
  const { fleet, instance, prepare } = fleetOf(both, 200);
  const action = fleet.launch(instance, { origin: undefined, destination: undefined, replacesRootVolume: true, lost });
  instance.lifecycleState = 'ReplacingRootVolume:Wait';
  await fleet.settle();
  expect([runsOf(prepare), action.result, action.endedBy]).toEqual([1, 'CONTINUE', 'completion']);
});

test('a launch that was completed by hand does not take the drain of a root volume replacement for its own wait', async () => {
  const { fleet, instance, check } = fleetOf(both, 100);
  script(fleet, 'work', 600);
  const action = fleet.launch(instance);
  await fleet.run(10);
  endAction(fleet.aws, action, 'CONTINUE');
  fleet.drain(instance, { origin: undefined, destination: undefined, replacesRootVolume: true });
  await fleet.settle();
  expect(check).toEqual([]);
});
