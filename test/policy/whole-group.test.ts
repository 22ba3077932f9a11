import { Preference, Protection, Signal, ZoneBalance } from '../../src';
import { GROUP } from '../stand-in/account';
import { stacksState } from '../stand-in/cloudformation';
import { policyRequest } from '../stand-in/request';
import { deployPolicy, useStandIn } from './harness';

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
    for (const unfit of [{ lifecycleState: 'Standby' }, { healthy: false }, { protectedFromScaleIn: true }, { market: 'spot' }]) launch('b', 1, unfit);

    expect((await policy.ask(aws(), policyRequest(offered, 1))).ids).toEqual([idle.id]);
    expect((await policy.ask(aws(), policyRequest(offered, 1, 'INSTANCE_REFRESH'))).ids).toEqual([]);
    expect((await deployPolicy({ ...rules, zoneBalance: ZoneBalance.STRICT }).ask(aws(), policyRequest(offered, 1))).ids).toEqual([]);
  });

  test('stays at home when the zone cannot be read, while a healthy zone still gives what it was asked', async () => {
    const fleet = [launch('a', 1), launch('b', 2), launch('b', 3)];
    launch('c', 0);
    aws().fault = ({ service, input }) => (service === 'ec2' && input.InstanceId.includes(fleet[0].id) ? 'error' : undefined);

    expect((await policy.ask(aws(), policyRequest(fleet, 1))).ids).toEqual([]);
    expect((await policy.ask(aws(), policyRequest(fleet, [{ zone: 'a', capacity: 1 }, { zone: 'b', capacity: 1 }]))).ids).toEqual([fleet[1].id]);
  });

  test('of a policy that protects nobody makes no call that its role lacks', async () => {
    const offered = [launch('a', 1)];
    launch('b', 1);
    const budgetOnly = deployPolicy({ maxTerminating: 5 });
    expect((await budgetOnly.ask(aws(), policyRequest(offered, 2))).ids).toEqual([offered[0].id]);
    expect(budgetOnly.deployment.grantedActions(budgetOnly.fn.logicalId)).toEqual(expect.arrayContaining(aws().actions));
  });

  test('is the only reason to read the group', async () => {
    await policy.ask(aws(), policyRequest([launch('a', 1)], 1));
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
    for (const lifecycleState of states) launch('a', 0, { lifecycleState });
    const fleet = [launch('b', 1), launch('a', 2), launch('a', 3)];
    const { ids } = await budgeted.ask(aws(), policyRequest(fleet, [{ zone: 'a', capacity: 2 }, { zone: 'b', capacity: 1 }]));
    expect(ids).toEqual(fleet.slice(0, count).map(({ id }) => id));
  });

  test.each(['denied', 'hang'] as const)('lets nobody go when reading the group is %s', async (fault) => {
    aws().fault = ({ service }) => (service === 'autoscaling' ? fault : undefined);
    const { ids, record } = await budgeted.ask(aws(), policyRequest([launch('a', 1)], 1));
    expect([ids, record.heldBy, record.UnavailableFacts]).toEqual([[], { 'maxTerminating: the group could not be read': 1 }, 1]);
  });
});

describe('teardown', () => {
  function stackIs(status, { group = {}, resource = { physicalId: GROUP, status: 'UPDATE_COMPLETE' } }: any = {}) {
    Object.assign(aws().account.group(), { tags: policy.deployment.tagsOf('Group'), fields: { MaxSize: 0, ...group } });
    aws().account.state(stacksState).set(policy.deployment.stackId, { status, resources: resource ? { Group: resource } : {} });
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
    ['the maximum is 0 for the night', 'UPDATE_COMPLETE', {}, 0],
    ['an update is rolled back', 'UPDATE_ROLLBACK_IN_PROGRESS', {}, 0],
    ['a replacement is still under way', 'UPDATE_IN_PROGRESS', replaced, 0],
    ['the stack is being deleted but has not reached the group', 'DELETE_IN_PROGRESS', { group: { MaxSize: 5 } }, 0],
    ['the group has deletion protection', 'DELETE_IN_PROGRESS', { group: { DeletionProtection: 'prevent-all-deletion' } }, 0],
  ])('when %s (%s, %j), %i held instances go', async (_name, status, options, count) => {
    stackIs(status, options);
    expect((await budgeted.ask(aws(), policyRequest([held(), held(), held()], 3))).ids).toHaveLength(count);
  });

  test('a source that hangs does not starve the check', async () => {
    stackIs('DELETE_IN_PROGRESS');
    aws().fault = ({ service }) => (service === 'ec2' || service === 'cloudwatch' ? 'hang' : undefined);
    const { ids, record } = await policy.ask(aws(), policyRequest([held()], 1));
    expect([ids.length, record.stackDeletion]).toEqual([1, true]);
  });

  test('nothing lifts when CloudFormation cannot be read', async () => {
    stackIs(CLEANUP, { resource: null });
    aws().fault = ({ operation }) => (operation === 'DescribeStackResource' ? 'denied' : undefined);
    expect((await policy.ask(aws(), policyRequest([held()], 1))).ids).toEqual([]);
  });

  test('every action that the function is granted is used, and no other', async () => {
    stackIs(CLEANUP, { group: { WarmPoolConfiguration: { InstanceReusePolicy: { ReuseOnScaleIn: true } } } });
    await budgeted.ask(aws(), policyRequest([held()], 1));
    expect(budgeted.deployment.grantedActions(budgeted.fn.logicalId).filter((action) => !action.startsWith('logs:'))).toEqual(aws().actions);
  });
});
