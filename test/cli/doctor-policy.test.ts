import { split } from 'shlex';
import { GROUP, type Account } from '../stand-in/account';
import { addPermission, functionArn, type LambdaFunction } from '../stand-in/lambda-reads';
import { lifecycleState } from '../stand-in/lifecycle';
import { addTargetTracking, scalingState } from '../stand-in/scaling';
import { KEEP_THEN_CPU, minutes, POLICY_ARN, ROLE, setCallMetrics, wireHook, wirePolicy } from './accounts';
import { useAccount } from './harness';
import { runInProcess } from './in-process';

const { aws, cli, json, diagnose } = useAccount(runInProcess);
let account: Account;
let fn: LambdaFunction;

const setGroup = (fields: object) => Object.assign(account.group().fields, fields);
const list = (...TerminationPolicies: string[]) => setGroup({ TerminationPolicies });
const grantOnly = (FunctionName: string, Principal = ROLE) => {
  fn.policies = {};
  addPermission(account, { FunctionName, Principal });
};
const setMetrics = (series: Record<string, number[]>) => setCallMetrics(account, series);
const protectAll = () => (account.members()[0].protectedFromScaleIn = true);
const refuse = (minutesAgo: number) => account.state(lifecycleState).activities
  .push({ StatusCode: 'Cancelled', StartTime: new Date(Date.now() - minutesAgo * 60_000), EndTime: new Date() });

beforeEach(() => {
  account = aws().account;
  fn = wirePolicy(account);
  wireHook(account);
  account.launch();
  account.launch({ protectedFromScaleIn: true });
  setMetrics({});
});

test('doctor finds nothing wrong with a healthy group that was wired by hand', async () => {
  const { status, stdout } = await cli('doctor', GROUP);
  expect(status).toBe(0);
  expect(stdout).toMatch(/Passed: policy-list, function, permission, recent-calls, processes, protection, hooks, waits, agents, scaling, activities, capacity\n0 faults, 0 warnings.\n$/);
  expect(stdout).not.toContain('a-secret');
});

test.each<[string, () => unknown, string[]]>([
  [
    'a function that is not first, and Default that is not last',
    () => list('Default', POLICY_ARN),
    ['fault function-not-first', 'fault default-not-last'],
  ],
  ['$LATEST', () => [list(functionArn('policy', '$LATEST')), grantOnly('policy:$LATEST')], ['fault latest']],
  ['a function with no qualifier', () => [list(functionArn('policy')), grantOnly('policy')], ['warning unqualified']],
  ['an alias that points to $LATEST', () => (fn.aliases.live = '$LATEST'), ['warning alias-to-latest']],
  [
    'two functions, the first in another region',
    () => list(POLICY_ARN.replace('us-east-1', 'eu-west-1'), POLICY_ARN),
    ['fault several-functions', 'fault function-elsewhere'],
  ],
  ['an alias that was deleted', () => delete fn.aliases.live, ['fault function-missing']],
  [
    'a failed function with no concurrency',
    () => [(fn.reservedConcurrency = 0), (fn.versions[7].State = 'Failed')],
    ['fault function-not-active', 'fault concurrency'],
  ],
  ['a dry run', () => wirePolicy(account, { ...KEEP_THEN_CPU, dryRun: true }), ['warning dry-run']],
  ['no permission', () => (fn.policies = {}), ['fault permission-missing']],
  ['a permission on the function and not its alias', () => grantOnly('policy'), ['fault permission-wrong-qualifier']],
  [
    'a permission on another alias',
    () => [(fn.aliases.old = '7'), grantOnly('policy:old')],
    ['fault permission-wrong-qualifier'],
  ],
  [
    'a permission for the service and not its role',
    () => grantOnly(POLICY_ARN, 'autoscaling.amazonaws.com'),
    ['fault wrong-principal'],
  ],
  [
    'a permission for the default role, where the group has its own',
    () => setGroup({ ServiceLinkedRoleARN: `${ROLE}_batch` }),
    ['fault wrong-role'],
  ],
  [
    'a Deny beside the permission',
    () => fn.policies.live.push({ Effect: 'Deny', Principal: '*', Action: 'lambda:*', Resource: '*' }),
    ['fault permission-denied'],
  ],
  [
    'recent errors and throttles',
    () => setMetrics({ Errors: [0, 3], Throttles: [1] }),
    ['fault errors', 'fault throttles'],
  ],
  [
    'errors that ended half an hour ago, and calls near the deadline',
    () => setMetrics({ Errors: [...minutes(30, 0), 3], Duration: [1700] }),
    ['warning errors', 'warning slow-calls'],
  ],
  ['calls that only their cold start makes late', () => setMetrics({ TimeUsed: [2100] }), ['fault slow-calls']],
  [
    'rules that block scale-in while a source fails',
    () => setMetrics({ Blocked: minutes(20, 1), UnavailableFacts: [4] }),
    ['warning source-failing', 'warning blocked'],
  ],
  [
    'a blocked refresh',
    () => setMetrics({ Blocked: minutes(20, 1), RefreshBlocked: minutes(20, 1) }),
    ['fault refresh-blocked'],
  ],
  ['nothing in a block that is over', () => setMetrics({ Blocked: [0, ...minutes(20, 1)] }), []],
  [
    'suspended processes',
    () =>
      setGroup({
        SuspendedProcesses: ['Terminate', 'ScheduledActions', 'AZRebalance'].map((ProcessName) => ({ ProcessName })),
      }),
    ['fault process-suspended', 'warning process-suspended'],
  ],
  ['nothing in every instance being protected, at the desired capacity', protectAll, []],
  [
    'no fault in protection that has held a scale-in up for minutes',
    () => [protectAll(), setGroup({ DesiredCapacity: 1 }), refuse(10)],
    ['warning all-protected', 'warning activity-failed'],
  ],
  [
    'protection that has held a scale-in up for hours',
    () => [protectAll(), setGroup({ DesiredCapacity: 1 }), refuse(120)],
    ['fault all-protected', 'warning activity-failed'],
  ],
  [
    'that new instances are protected, and so never offered',
    () => setGroup({ NewInstancesProtectedFromScaleIn: true }),
    ['warning new-instances-protected'],
  ],
  [
    'no fault in a refresh that the rules have held for three minutes',
    () => setMetrics({ RefreshBlocked: minutes(3, 1) }),
    ['warning refresh-blocked'],
  ],
  [
    'a surplus, and no call of the function for a whole hour',
    () => [setGroup({ DesiredCapacity: 1 }), setMetrics({ Duration: [] })],
    ['warning not-called'],
  ],
  [
    'that the only scaling policy has DisableScaleIn set',
    () => addTargetTracking(account, 'cpu', true),
    ['warning scale-in-disabled'],
  ],
  [
    'nothing in DisableScaleIn where another policy scales in',
    () => [addTargetTracking(account, 'cpu', true), addTargetTracking(account, 'load')],
    [],
  ],
  [
    'nothing in DisableScaleIn where a schedule sets the capacity',
    () => [
      addTargetTracking(account, 'cpu', true),
      account.state(scalingState).schedules.push({ DesiredCapacity: 1, Recurrence: '0 20 * * *' }),
    ],
    [],
  ],
  [
    'a scale-in alarm whose metric has stopped coming in',
    () => (addTargetTracking(account, 'cpu').low.StateValue = 'INSUFFICIENT_DATA'),
    ['warning alarm-without-data'],
  ],
  ['more instances protected than are desired', () => setGroup({ DesiredCapacity: 0 }), ['warning too-many-protected']],
])('doctor finds %s', async (_, spoil, expected) => {
  spoil();
  expect(await diagnose()).toEqual(expected);
});

test('doctor finds nothing wrong with an alarm that is too new to have data', async () => {
  Object.assign(addTargetTracking(account, 'cpu').low, {
    StateValue: 'INSUFFICIENT_DATA',
    StateUpdatedTimestamp: Date.now() / 1000 - 120,
  });
  expect(await diagnose()).toEqual([]);
});

test('the command that doctor offers for a missing permission cures it', async () => {
  fn.policies = {};
  const words = split((await json('doctor', GROUP)).findings[0].command);
  const [FunctionName, Qualifier, Principal, Action] = ['function-name', 'qualifier', 'principal', 'action'].map(
    (name) => words[words.indexOf(`--${name}`) + 1],
  );
  addPermission(account, { FunctionName, Qualifier, Principal, Action });
  expect(await diagnose()).toEqual([]);
});

test('a check that lacks permission is named, the others go on, and the group does not pass for healthy', async () => {
  aws().fault = ({ operation }) => (operation === 'GetPolicy' || operation === 'GetMetricData' ? 'denied' : undefined);
  const { status, stdout } = await cli('doctor', GROUP);
  expect(status).toBe(3);
  expect(stdout).toMatch(/SKIPPED +\[permission\] No permission for lambda:GetPolicy.*\[recent-calls\] No permission for cloudwatch:GetMetricData/s);

  setGroup({ SuspendedProcesses: [{ ProcessName: 'Terminate' }] });
  expect(await json('doctor', GROUP)).toMatchObject({
    status: 1,
    findings: expect.arrayContaining([expect.objectContaining({ code: 'process-suspended' })]),
  });
});
