import { Preference, Protection, Signal, ZoneBalance } from '../../src';
import { GROUP } from '../stand-in/account';
import { stacksState } from '../stand-in/cloudformation';
import { lifecycleState } from '../stand-in/lifecycle';
import { policyRequest } from '../stand-in/request';
import { deployPolicy, useStandIn } from './harness';
import { TOO_LATE } from './virtual-policy';

const aws = useStandIn();
const rules = { protect: [Protection.tagged('keep')], prefer: [Preference.lowest(Signal.cpuUtilization())] };
const policy = deployPolicy(rules);
const budgeted = deployPolicy({ ...rules, maxTerminating: 2 });
const launch = (zone, cpu, more = {}) => aws().account.launch({ zone, metrics: { CPUUtilization: cpu }, ...more });
const held = (zone = 'a') => launch(zone, 0, { tags: { keep: 'yes' } });

describe('a shortfall', () => {
  test('reaches the best member that was not offered, on scale-in under BEST_EFFORT only', async () => {
    const offered = [held(), held()];
    const idle = launch('b', 5);
    launch('b', 9);
    held('b');
    for (const unfit of [
      { lifecycleState: 'Standby' },
      { healthy: false },
      { protectedFromScaleIn: true },
      { market: 'spot' },
    ])
      launch('b', 1, unfit);

    expect((await policy.virtual(aws()).call(policyRequest(offered, 1))).ids).toEqual([idle.id]);
    expect((await policy.virtual(aws()).call(policyRequest(offered, 1, 'INSTANCE_REFRESH'))).ids).toEqual([]);
    expect(
      (
        await deployPolicy({ ...rules, zoneBalance: ZoneBalance.STRICT })
          .virtual(aws())
          .call(policyRequest(offered, 1))
      ).ids,
    ).toEqual([]);
  });

  test('stays at home when the zone cannot be read, while a healthy zone still gives what it was asked', async () => {
    const fleet = [launch('a', 1), launch('b', 2), launch('b', 3)];
    launch('c', 0);
    aws().fault = ({ service, input }) =>
      service === 'ec2' && input.InstanceId.includes(fleet[0].id) ? 'error' : undefined;

    expect((await policy.virtual(aws()).call(policyRequest(fleet, 1))).ids).toEqual([]);
    expect(
      (
        await policy.virtual(aws()).call(
          policyRequest(fleet, [
            { zone: 'a', capacity: 1 },
            { zone: 'b', capacity: 1 },
          ]),
        )
      ).ids,
    ).toEqual([fleet[1].id]);
  });

  test('of a policy that protects nobody makes no call that its role lacks', async () => {
    const offered = [launch('a', 1)];
    launch('b', 1);
    const budgetOnly = deployPolicy({ maxTerminating: 5 });
    expect((await budgetOnly.virtual(aws()).call(policyRequest(offered, 2))).ids).toEqual([offered[0].id]);
    expect(budgetOnly.deployment.grantedActions(budgetOnly.fn.logicalId)).toEqual(
      expect.arrayContaining(aws().actions),
    );
  });

  test('is the only reason to read the group', async () => {
    await policy.virtual(aws()).call(policyRequest([launch('a', 1)], 1));
    expect(aws().actions).toEqual(['cloudwatch:GetMetricData', 'ec2:DescribeInstances']);
  });
});

describe('maxTerminating', () => {
  test.each([
    [[], 2],
    [['Terminating:Wait'], 1],
    [['Terminating', 'Terminating:Proceed', 'Terminating:Wait'], 0],
    [['Warmed:Pending:Wait'], 1],
    [['Terminating:Retained', 'Warmed:Stopped', 'Pending:Wait'], 2],
  ])('with others in %j lets the best %i go', async (states, count) => {
    aws().account.group().fields.WarmPoolConfiguration = { InstanceReusePolicy: { ReuseOnScaleIn: true } };
    for (const state of states) launch('a', 0, { lifecycleState: state });
    const fleet = [launch('b', 1), launch('a', 2), launch('a', 3)];
    const { ids } = await budgeted.virtual(aws()).call(
      policyRequest(fleet, [
        { zone: 'a', capacity: 2 },
        { zone: 'b', capacity: 1 },
      ]),
    );
    expect(ids).toEqual(fleet.slice(0, count).map(({ id }) => id));
  });

  describe('with a warm pool', () => {
    const fleetWith = (count, StatusCode, doing) => {
      aws().account.group().fields.WarmPoolConfiguration = { InstanceReusePolicy: { ReuseOnScaleIn: true } };
      for (let n = 0; n < count; n++) {
        const { id } = launch('a', 0, { lifecycleState: 'Warmed:Pending:Wait' });
        const activity = { StatusCode, Description: `${doing} EC2 instance: ${id}`, StartTime: new Date() };
        aws().account.state(lifecycleState).activities.push(activity);
      }
      return policyRequest([launch('a', 1), launch('a', 2)], 2);
    };

    test.each([
      [120, 'MidLifecycleAction', 'Launching a new', 2],
      [2, 'InProgress', 'Launching a new', 2],
      [2, 'Successful', 'Launching a new', 0],
      [2, 'MidTerminatingLifecycleAction', 'Terminating', 0],
    ])('%i instances on their way in, with the activity %s (%s), let %i go', async (count, status, doing, going) => {
      expect((await budgeted.virtual(aws()).call(fleetWith(count, status, doing))).ids).toHaveLength(going);
    });

    test('launches count as drains while the activities cannot be read', async () => {
      aws().fault = ({ operation }) => (operation === 'DescribeScalingActivities' ? 'denied' : undefined);
      const { ids, record } = await budgeted.virtual(aws()).call(fleetWith(1, 'MidLifecycleAction', 'Launching a new'));
      expect([ids.length, record.errors.length]).toEqual([1, 1]);
    });

    test('a slow Auto Scaling delays the answer by one call', async () => {
      aws().latency = 1000;
      const request = fleetWith(2, 'MidLifecycleAction', 'Launching a new');
      expect((await budgeted.virtual(aws()).callUntilNamed(request, 5)).calls).toBe(2);
    });
  });

  test.each(['denied', TOO_LATE] as const)('lets nobody go when reading the group meets the fault %s', async (fault) => {
    aws().fault = ({ service }) => (service === 'autoscaling' ? fault : undefined);
    const { ids, record } = await budgeted.virtual(aws()).call(policyRequest([launch('a', 1)], 1));
    expect([ids, record.heldBy, record.UnavailableFacts]).toEqual([
      [],
      { 'maxTerminating: the group could not be read': 1 },
      1,
    ]);
  });
});

describe('avoid', () => {
  const leaderLast = deployPolicy({ avoid: [Protection.tagged('leader')] });
  const leader = (zone = 'a') => launch(zone, 0, { tags: { leader: 'true' } });

  test('takes a member that was not offered in the leader\'s place, and logs why', async () => {
    const [request, follower] = [policyRequest([leader()], 1), launch('b', 9)];
    const { ids, record } = await leaderLast.ask(aws(), request);
    expect([ids, record.heldBy]).toEqual([[follower.id], { 'avoid: tagged leader': 1 }]);
    expect(leaderLast.deployment.grantedActions(leaderLast.fn.logicalId)).toEqual(
      expect.arrayContaining(aws().actions),
    );
  });

  test.each([
    [undefined, 1],
    ['autoscaling', 0],
    ['ec2', 0],
  ])('with %s failing, lets %i last leader go', async (down, n) => {
    aws().fault = ({ service }) => (service === down ? 'denied' : undefined);
    expect((await leaderLast.virtual(aws()).call(policyRequest([leader()], 1))).ids).toHaveLength(n);
  });

  test('keeps the leader while a follower cannot be read, whatever an earlier call saw', async () => {
    const fleet = [leader(), leader('b')];
    const [fn, request] = [leaderLast.virtual(aws()), policyRequest(fleet, 1, 'INSTANCE_REFRESH')];
    await fn.call(request);
    fleet[1].tags = {};
    aws().fault = ({ input }) => (input.InstanceId?.includes(fleet[1].id) ? TOO_LATE : undefined);
    expect((await fn.call(request)).ids).toEqual([]);
  });

  test('lets a refresh go on when all are avoided, and they are too many for one call to read', async () => {
    const request = policyRequest(Array.from({ length: 9500 }, () => leader()), 1, 'INSTANCE_REFRESH');
    const { ids, calls } = await leaderLast.virtual(aws()).callUntilNamed(request, 5);
    expect([ids.length > 0, calls]).toEqual([true, 2]);
  });
});

describe('teardown', () => {
  function stackIs(status, { group = {}, resource = { physicalId: GROUP, status: 'UPDATE_COMPLETE' } }: any = {}) {
    Object.assign(aws().account.group(), { tags: policy.deployment.tagsOf('Group'), fields: { MaxSize: 0, ...group } });
    aws()
      .account.state(stacksState)
      .set(policy.deployment.stackId, { status, resources: resource ? { Group: resource } : {} });
  }
  const CLEANUP = 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS';
  const replaced = { resource: { physicalId: 'workers-2', status: 'UPDATE_COMPLETE' } };

  test.each([
    ['the stack is being deleted', 'DELETE_IN_PROGRESS', {}, 3],
    ['its creation is rolled back', 'ROLLBACK_IN_PROGRESS', {}, 3],
    ['an update has replaced the group', CLEANUP, replaced, 3],
    ['a rolled-back update drops its new group', 'UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS', replaced, 3],
    ['an update has dropped the group', CLEANUP, { resource: null }, 3],
    ['clean-up is deleting the group', CLEANUP, { resource: { physicalId: GROUP, status: 'DELETE_IN_PROGRESS' } }, 3],
    ['an ordinary deployment ends during a nightly maximum of 0', CLEANUP, {}, 0],
    ['clean-up lists the group without its name', CLEANUP, { resource: { status: 'UPDATE_COMPLETE' } }, 0],
    ['the maximum is 0 for the night', 'UPDATE_COMPLETE', {}, 0],
    ['an update is rolled back', 'UPDATE_ROLLBACK_IN_PROGRESS', {}, 0],
    ['a replacement is still under way', 'UPDATE_IN_PROGRESS', replaced, 0],
    ['the stack is being deleted but has not reached the group', 'DELETE_IN_PROGRESS', { group: { MaxSize: 5 } }, 0],
    ['the group cannot be deleted', 'DELETE_IN_PROGRESS', { group: { DeletionProtection: 'prevent-all-deletion' } }, 0],
    ['only force is prevented', 'DELETE_IN_PROGRESS', { group: { DeletionProtection: 'prevent-force-deletion' } }, 3],
  ])('when %s (%s, %j), %i held instances go', async (_name, status, options, count) => {
    stackIs(status, options);
    expect((await budgeted.virtual(aws()).call(policyRequest([held(), held(), held()], 3))).ids).toHaveLength(count);
  });

  test('a signal that hangs does not starve the check', async () => {
    stackIs('DELETE_IN_PROGRESS');
    aws().fault = ({ service }) => (service === 'ec2' || service === 'cloudwatch' ? TOO_LATE : undefined);
    const { ids, record } = await policy.virtual(aws()).call(policyRequest([held()], 1));
    expect([ids.length, record.stackDeletion]).toEqual([1, true]);
  });

  test('protections lift even if a call has time for only one request after another', async () => {
    stackIs('DELETE_IN_PROGRESS');
    aws().latency = 1000;
    const instance = held();
    expect((await policy.virtual(aws()).callUntilNamed(policyRequest([instance], 1), 5)).ids).toEqual([instance.id]);
  });

  test('nothing lifts once the maximum is no longer 0, whatever an earlier call saw', async () => {
    stackIs('UPDATE_COMPLETE');
    const [fn, request] = [policy.virtual(aws()), policyRequest([held()], 1)];
    await fn.call(request);
    stackIs('DELETE_IN_PROGRESS', { group: { MaxSize: 5 } });
    expect((await fn.call(request)).ids).toEqual([]);
  });

  test('a new group of the same name is not taken for the one whose stack is being deleted', async () => {
    stackIs('DELETE_IN_PROGRESS');
    const [fn, request] = [policy.virtual(aws()), policyRequest([held()], 1)];
    await fn.call(request);
    aws().account.group().tags['aws:cloudformation:stack-id'] = 'another';
    aws().account.state(stacksState).set('another', { status: 'CREATE_COMPLETE', resources: {} });
    expect((await fn.call(request)).ids).toEqual([]);
  });

  test('nothing lifts when CloudFormation cannot be read', async () => {
    stackIs(CLEANUP, { resource: null });
    aws().fault = ({ operation }) => (operation === 'DescribeStackResource' ? 'denied' : undefined);
    expect((await policy.virtual(aws()).call(policyRequest([held()], 1))).ids).toEqual([]);
  });

  test('every action that the function is granted is used, and no other', async () => {
    stackIs(CLEANUP, { group: { WarmPoolConfiguration: { InstanceReusePolicy: { ReuseOnScaleIn: true } } } });
    await budgeted.ask(aws(), policyRequest([held()], 1));
    expect(
      budgeted.deployment.grantedActions(budgeted.fn.logicalId).filter((action) => !action.startsWith('logs:')),
    ).toEqual(aws().actions);
  });
});
