import { GROUP } from '../stand-in/account';
import { endAction, lifecycleState } from '../stand-in/lifecycle';
import { lifecycleEvent, spotWarningEvent } from './events';
import { callsTo, failing, fleetWith, lengthOf, runsOf, script } from './script';

function fleetOf(seconds = 0, imported = false) {
  const fleet = fleetWith({ drain: { steps: ['work'] } }, { imported });
  return {
    fleet,
    instance: fleet.aws.account.launch(),
    work: script(fleet, 'work', seconds),
    ...fleet.aws.account.state(lifecycleState),
  };
}

describe('an event', () => {
  test('that comes again and again starts one execution, and does nothing once the action is over', async () => {
    const { fleet, instance, work } = fleetOf(100);
    const action = fleet.drain(instance);
    for (const delay of [0, 1, 70, 200]) fleet.after(delay, () => fleet.send(lifecycleEvent(action)));
    await fleet.run(300);
    expect([action.endedBy, fleet.executions.length, runsOf(work), fleet.records.length]).toEqual([
      'completion',
      1,
      1,
      1,
    ]);
  });

  test('that comes after the sweep found its action starts nothing more', async () => {
    const { fleet, instance, work } = fleetOf(100);
    const action = fleet.drain(instance, { lost: true });
    fleet.after(90, () => fleet.send(lifecycleEvent(action)));
    await fleet.settle();
    expect([action.endedBy, fleet.executions.length, runsOf(work)]).toEqual(['completion', 1, 1]);
  });

  test('that comes after the sweep\'s run has ended runs no step, though another hook still waits', async () => {
    const { fleet, instance, work, hooks } = fleetOf();
    hooks.push({ ...hooks[0], LifecycleHookName: 'theirs', HeartbeatTimeout: 600 });
    const action = fleet.drain(instance, { lost: true });
    fleet.after(90, () => fleet.send(lifecycleEvent(action)));
    await fleet.settle();
    expect([action.endedBy, runsOf(work), fleet.records.length]).toEqual(['completion', 1, 1]);
  });

  test('of an earlier pass does not complete the present one', async () => {
    const { fleet, instance } = fleetOf();
    fleet.sweeps = false;
    const first = fleet.drain(instance, { destination: 'WarmPool' });
    await fleet.settle();
    const second = fleet.drain(instance, { lost: true });
    await fleet.send(lifecycleEvent(first));
    failing(fleet, /Heartbeat/, 'throttle', 1);
    await fleet.send(lifecycleEvent(first));
    await fleet.run(300);
    expect(second.result).toBeUndefined();
    expect(fleet.records).toHaveLength(1);
  });

  test.each([false, true])('of a new pass has its own run, though the last pass was ended by hand a moment ago (lost: %s)', async (lost) => {
    const { fleet, instance, work } = fleetOf(400);
    fleet.aws.account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
    const first = fleet.drain(instance, { destination: 'WarmPool' });
    await fleet.run(100);
    endAction(fleet.aws, first, 'CONTINUE');
    const second = fleet.drain(instance, { destination: 'WarmPool', lost });
    await fleet.settle();
    expect([second.endedBy, runsOf(work)]).toEqual(['completion', 2]);
    expect(lengthOf(second)).toBeGreaterThanOrEqual(400);
    expect(lengthOf(second)).toBeLessThan(lost ? 560 : 420);
  });

  test.each([false, true])('for another group with the same hook name is ignored (imported: %s)', async (imported) => {
    const { fleet, instance, hooks } = fleetOf(0, imported);
    hooks.push({ ...hooks[0], AutoScalingGroupName: 'others' });
    const [theirs, ours] = [
      fleet.drain(fleet.aws.account.launch({ group: 'others' })),
      fleet.drain(instance, { lost: true }),
    ];
    await fleet.run(200);
    expect([theirs.heartbeats, theirs.result, ours.result]).toEqual([[], undefined, 'CONTINUE']);
  });

  test('for an imported group is served at once, without a look at the group', async () => {
    const { fleet, instance } = fleetOf(0, true);
    await fleet.send(lifecycleEvent(fleet.drain(instance, { lost: true })));
    expect([fleet.aws.actions, fleet.errors]).toEqual([['states:StartExecution'], []]);
  });

  test.each([false, true])('for the old group of a replacement is served too (lost: %s)', async (lost) => {
    const { fleet, hooks } = fleetOf();
    await fleet.sweep();
    fleet.aws.account.group('old').tags = fleet.aws.account.group().tags;
    hooks.push({ ...hooks[0], AutoScalingGroupName: 'old' });
    const action = fleet.drain(fleet.aws.account.launch({ group: 'old' }), { lost });
    await fleet.settle();
    expect(action.endedBy).toBe('completion');
    expect(lengthOf(action)).toBe(lost ? 60 : 0);
  });

  test.each([false, true])('for the old group of a rename is served, and one with no hook is not (lost: %s)', async (lost) => {
    const { fleet, hooks } = fleetOf();
    const { account } = fleet.aws;
    for (const name of ['old', 'neighbour']) {
      account.group(name).tags = { ...account.group().tags, 'aws:cloudformation:logical-id': name };
    }
    hooks.push({ ...hooks[0], AutoScalingGroupName: 'old' });
    const neighbour = account.launch({ group: 'neighbour', lifecycleState: 'Terminating:Wait', market: 'spot' });
    await fleet.warnOfSpot(neighbour);
    const action = fleet.drain(account.launch({ group: 'old' }), { lost });
    await fleet.settle();
    expect([action.endedBy, lengthOf(action), fleet.executions.length]).toEqual(['completion', lost ? 60 : 0, 1]);
    expect(fleet.aws.calls.filter(({ input }) => input.InstanceId === neighbour.id)).toEqual([]);
  });

  test('for a group that got the hook after the first sweep is served', async () => {
    const { fleet, instance, hooks } = fleetOf();
    const hook = hooks.pop()!;
    await fleet.sweep();
    hooks.push(hook);
    const action = fleet.drain(instance, { lost: true });
    await fleet.settle();
    expect(action.endedBy).toBe('completion');
  });

  test('for an instance\'s first action takes one call, once the group is known', async () => {
    const { fleet, instance } = fleetOf();
    await fleet.send(lifecycleEvent(fleet.drain(fleet.aws.account.launch(), { lost: true })));
    fleet.aws.calls = [];
    await fleet.send(lifecycleEvent(fleet.drain(instance, { lost: true })));
    expect(fleet.aws.actions).toEqual(['states:StartExecution']);
  });

  test.each([
    ['throttle', 1, 0],
    ['denied', 0, 1],
  ])('whose group cannot be looked up (%s)', async (fault, runs, errors) => {
    const { fleet, instance } = fleetOf();
    failing(fleet, /^DescribeAutoScalingGroups/, fault);
    await fleet.send(lifecycleEvent(fleet.drain(instance, { lost: true })));
    expect([fleet.executions.length, fleet.errors.length]).toEqual([runs, errors]);
  });

  test('that is malformed is logged and dropped, with no call to AWS', async () => {
    const { fleet, instance } = fleetOf();
    const good = lifecycleEvent(fleet.drain(instance, { lost: true }));
    const changed = (detail: object) => ({ ...good, detail: { ...good.detail, ...detail } });
    const required = [
      'LifecycleActionToken',
      'AutoScalingGroupName',
      'LifecycleHookName',
      'EC2InstanceId',
      'LifecycleTransition',
    ];
    const events = [
      null,
      'text',
      [],
      {},
      { ...good, detail: null },
      { ...good, 'detail-type': 'EC2 Instance-launch Lifecycle Action' },
      { Event: 'autoscaling:TEST_NOTIFICATION', AutoScalingGroupName: GROUP },
      ...required.flatMap((field) => [undefined, '', 7].map((value) => changed({ [field]: value }))),
      changed({ LifecycleHookName: 'theirs' }),
      changed({ LifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING' }),
      changed({ EC2InstanceId: 'i-*' }),
      { ...spotWarningEvent(instance.id, fleet.now), detail: {} },
    ];
    for (const event of events) await fleet.dispatch('terminate', event);
    expect([fleet.aws.calls, fleet.errors]).toEqual([[], []]);
    expect(fleet.logs.map(({ message }) => message)).toEqual(
      events.map(() => expect.stringMatching(/^Dropped an event\. .+: \w/)),
    );
  });
});

describe('the sweep', () => {
  const costOf = async (fleet: any) => {
    await fleet.sweep();
    fleet.aws.calls = [];
    await fleet.sweep();
    return fleet.aws.calls.map(
      ({ operation, input }: any) => operation + (input.IncludeInstances === 'true' ? ' with members' : ''),
    );
  };

  test('finds an action whose event was lost within a minute', async () => {
    const { fleet, instance, work } = fleetOf();
    const action = fleet.drain(instance, { lost: true });
    await fleet.settle();
    expect([action.endedBy, lengthOf(action), work.length]).toEqual(['completion', 60, 1]);
  });

  test('claims the others when one heartbeat stays throttled, and then fails, so that an alarm hears of it', async () => {
    const { fleet, instance } = fleetOf();
    const members = [
      fleet.aws.account.launch(),
      instance,
      ...Array.from({ length: 98 }, () => fleet.aws.account.launch()),
    ];
    for (const member of members) fleet.drain(member, { lost: true });
    fleet.aws.fault = ({ input }) => (input.InstanceId === instance.id ? 'throttle' : undefined);
    await fleet.sweep();
    expect(fleet.executions).toHaveLength(99);
    expect(fleet.errors.map(String)).toEqual(['Error: Claims that failed: 1. First: Throttling: Rate exceeded']);
  });

  test('leaves the rest to the next sweep when every heartbeat fails, or when its time is up', async () => {
    const { fleet } = fleetOf();
    for (let n = 0; n < 100; n++) fleet.drain(fleet.aws.account.launch(), { lost: true });
    failing(fleet, /Heartbeat/, 'throttle');
    await fleet.sweep();
    expect(callsTo(fleet, 'RecordLifecycleActionHeartbeat')).toHaveLength(10);
    failing(fleet, /Heartbeat/, 2000);
    await fleet.run(119);
    expect(fleet.executions).toHaveLength(20);
  });

  test('takes over from an execution that someone stopped', async () => {
    const { fleet, instance } = fleetOf(100);
    const action = fleet.drain(instance);
    fleet.after(30, () => Object.assign(fleet.executions[0], { status: 'ABORTED' }));
    await fleet.settle();
    expect(action.endedBy).toBe('completion');
  });

  test('makes one call for an idle group', async () => {
    expect(await costOf(fleetOf().fleet)).toEqual(['DescribeAutoScalingGroups with members']);
  });

  test('makes two small calls for an idle group of 30,000 with a long history, and still finds who waits', async () => {
    const { fleet, instance, activities } = fleetOf();
    fleet.aws.account.group().fields = { DesiredCapacity: 30_000, WarmPoolConfiguration: { MinSize: 1 } };
    const past = new Date(fleet.now - 3_600_000);
    activities.push(
      ...Array(1000).fill({
        StatusCode: 'Successful',
        Description: 'Launching a new EC2 instance: i-0',
        StartTime: past,
        EndTime: past,
      }),
    );
    expect(await costOf(fleet)).toEqual(['DescribeAutoScalingGroups', 'DescribeScalingActivities']);

    const actions = [
      fleet.drain(instance, { lost: true }),
      fleet.drain(fleet.aws.account.launch(), { destination: 'WarmPool', lost: true }),
    ];
    await fleet.settle();
    expect(actions.map(lengthOf)).toEqual([60, 60]);
  });

  test('lists the members instead when a large group has thousands of activities under way', async () => {
    const { fleet, instance, activities } = fleetOf();
    fleet.aws.account.group().fields = { DesiredCapacity: 30_000 };
    activities.push(
      ...Array(5000).fill({
        StatusCode: 'PreInService',
        Description: 'Launching a new EC2 instance: i-0',
        StartTime: new Date(fleet.now),
      }),
    );
    expect(await costOf(fleet)).toHaveLength(12);
    const action = fleet.drain(instance, { lost: true });
    await fleet.settle();
    expect(lengthOf(action)).toBe(60);
  });

  test('asks nothing about each instance that already has an execution', async () => {
    const { fleet } = fleetOf(Infinity);
    for (let n = 0; n < 5; n++) fleet.drain(fleet.aws.account.launch());
    await fleet.run(1);
    expect(await costOf(fleet)).toEqual(['DescribeAutoScalingGroups with members', 'ListExecutions']);
  });

  test('asks about at most 200 instances, and still reaches ours behind those that another hook holds', async () => {
    const { fleet } = fleetOf();
    for (let n = 0; n < 250; n++) fleet.aws.account.launch({ lifecycleState: 'Terminating:Wait' });
    const action = fleet.drain(fleet.aws.account.launch(), { lost: true });
    await fleet.sweep();
    expect(callsTo(fleet, 'RecordLifecycleActionHeartbeat')).toHaveLength(200);
    await fleet.settle(60);
    expect([action.endedBy, fleet.executions.length]).toEqual(['completion', 1]);
  });
});
