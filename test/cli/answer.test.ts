/** For each thing that can stop a scale-in, a group with only that wrong, and the first line of `explain`. */
import { GROUP, type Account, type Instance } from '../stand-in/account';
import { functionsState } from '../stand-in/lambda-invoke';
import type { LambdaFunction } from '../stand-in/lambda-reads';
import { beginTransition } from '../stand-in/lifecycle';
import { addScalingPolicy, addTargetTracking, scalingState } from '../stand-in/scaling';
import { addHook, KEEP_THEN_CPU, minutes, setCallMetrics, wireHook, wirePolicy } from './accounts';
import { useAccount } from './harness';
import { runInProcess } from './in-process';

const { aws, cli, json } = useAccount(runInProcess);
const HOUR = 3_600_000;
let account: Account;
let fn: LambdaFunction;
let [idle, busy]: Instance[] = [];

const setGroup = (fields: object) => Object.assign(account.group().fields, fields);
const suspend = (ProcessName: string) => setGroup({ SuspendedProcesses: [{ ProcessName }] });
const setRules = (more: object) => wirePolicy(account, { ...KEEP_THEN_CPU, ...more });
const tagAll = (tags: Record<string, string>) => [idle, busy].forEach((instance) => (instance.tags = tags));
const tracking = (name = 'cpu') => addTargetTracking(account, name);
const firing = (name?: string) => Object.assign(tracking(name).low, { StateValue: 'ALARM' });
const refresh = (more = {}) =>
  account.state(scalingState).refreshes.push({ Status: 'InProgress', PercentageComplete: 40, ...more });
const schedule = () =>
  account
    .state(scalingState)
    .schedules.push({
      ScheduledActionName: 'night',
      DesiredCapacity: 1,
      Recurrence: '0 20 * * *',
      StartTime: new Date(Date.now() + 3.51 * HOUR),
    });
const drain = () => beginTransition(aws(), account.launch(), 'terminate');

async function firstLine(...args: string[]) {
  const { status, stdout } = await cli('explain', ...args);
  return { status, line: stdout.split('\n')[0], stdout };
}

beforeEach(() => {
  account = aws().account;
  fn = wirePolicy(account, KEEP_THEN_CPU);
  setCallMetrics(account, {});
  [idle, busy] = [1, 90].map((CPUUtilization) => account.launch({ metrics: { CPUUtilization } }));
});

describe('while nothing asks a group to shrink, the first line names', () => {
  beforeEach(() => setGroup({ DesiredCapacity: 2 }));

  test.each<[string, () => unknown, RegExp]>([
    [
      'the minimum',
      () => [setGroup({ MinSize: 2 }), firing()],
      /^Nothing asks workers to shrink: it is at its minimum size, 2\.$/,
    ],
    ['the lack of a scaling policy', () => {}, /has no scaling policy/],
    ['DisableScaleIn', () => addTargetTracking(account, 'cpu', true), /the scaling policy cpu has DisableScaleIn/],
    ['a disabled policy', () => (tracking().policy.Enabled = false), /cpu is disabled/],
    [
      'steps that only add',
      () =>
        addScalingPolicy(account, {
          PolicyName: 'queue',
          PolicyType: 'StepScaling',
          StepAdjustments: [{ ScalingAdjustment: 2 }],
        }),
      /queue only scales out/,
    ],
    ['an alarm that is quiet', tracking, /cpu waits for CPUUtilization below 35 for 15 min \(alarm cpu-low\)/],
    ['an alarm with no data', () => (tracking().low.StateValue = 'INSUFFICIENT_DATA'), /alarm cpu-low has no data/],
    [
      'an alarm whose actions are off',
      () => (firing().ActionsEnabled = false),
      /actions of its alarm cpu-low are disabled/,
    ],
    [
      'an alarm that was deleted',
      () => [tracking(), account.state(scalingState).alarms.pop()],
      /cpu has no alarm to scale in on/,
    ],
    [
      'a second policy that is not ready',
      () => [firing(), tracking('requests')],
      /all of its policies.*requests waits for/,
    ],
    [
      'an alarm that scales out meanwhile',
      () => [
        firing(),
        addScalingPolicy(
          account,
          { PolicyName: 'up', ScalingAdjustment: 1 },
          { AlarmName: 'backlog', StateValue: 'ALARM' },
        ),
      ],
      /another alarm asks it to scale out/,
    ],
    ['a policy that has not acted yet', () => firing(), /cpu-low in ALARM, but has not lowered.*warm-ups/],
    ['suspended alarms', () => [firing(), suspend('AlarmNotification')], /AlarmNotification process is suspended/],
    ['the next schedule', schedule, /The schedule night is to lower its desired capacity to 1 in 3 h 30 min\.$/],
    ['suspended schedules', () => [schedule(), suspend('ScheduledActions')], /ScheduledActions process is suspended/],
    [
      'a suspended refresh',
      () => [refresh(), suspend('InstanceRefresh')],
      /refresh replaces nothing while the InstanceRefresh/,
    ],
    [
      'weights that leave no instance to spare',
      () => [(idle.weight = busy.weight = 4), setGroup({ DesiredCapacity: 6 })],
      /^Nothing asks workers to shrink: it is above its desired capacity by less than any instance weighs/,
    ],
    ['an instance in standby', () => account.launch({ lifecycleState: 'Standby' }), /^1 instance is in standby/],
    [
      'a load balancer\'s delay',
      () => account.launch({ lifecycleState: 'Terminating' }),
      /^1 instance is terminating.*deregistration/,
    ],
    [
      'a drain',
      () => [wireHook(account), drain()],
      /^workers is waiting for 1 instance to leave\. i-0+3 has waited \d+ s to leave on the hook drain; 4 min left/,
    ],
  ])('%s', async (_, arrange, expected) => {
    arrange();
    const { status, line, stdout } = await firstLine(GROUP);
    expect({ status, line }).toEqual({ status: 0, line: expect.stringMatching(expected) });
    expect(stdout).not.toMatch(/would go/i);
  });

  test.each<[string, () => unknown, RegExp]>([
    [
      'a missing permission as well',
      () => (fn.policies = {}),
      /^Nothing asks.*it could not\. policy:live has no invoke permission/,
    ],
    [
      'rules that would hold everyone as well',
      () => tagAll({ keep: 'yes' }),
      /^Nothing asks.*let no instance go: tagged keep/,
    ],
    [
      'a retained instance',
      () => account.launch({ lifecycleState: 'Terminating:Retained' }),
      /^1 instance was retained/,
    ],
    [
      'a hook that nothing hears',
      () => [
        addHook(account, { LifecycleHookName: 'old', LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING' }),
        drain(),
      ],
      /^workers is waiting for 1 instance.*Nothing listens to the hook old/,
    ],
  ])('%s, and the status is 1', async (_, arrange, expected) => {
    arrange();
    expect(await firstLine(GROUP)).toMatchObject({ status: 1, line: expect.stringMatching(expected) });
  });

  test('no reason that it could not read', async () => {
    tracking();
    aws().fault = ({ operation }) => (operation === 'DescribeAlarms' ? 'denied' : undefined);
    expect(await json('explain', GROUP)).toMatchObject({
      status: 3,
      reason: 'unknown',
      errors: [expect.stringContaining('No permission for cloudwatch:DescribeAlarms')],
    });
  });

  test('the one policy of 120 that can scale in', async () => {
    for (let n = 0; n < 119; n++) addTargetTracking(account, `out-${n}`, true);
    tracking();
    expect((await firstLine(GROUP)).line).toMatch(/: the scaling policy cpu waits for CPUUtilization[^,]*$/);
  });
});

describe('while a group is above its desired capacity, the first line names', () => {
  beforeEach(() => setGroup({ DesiredCapacity: 1 }));
  const ALWAYS = {
    test: 'during',
    window: { days: 'Mon Tue Wed Thu Fri Sat Sun'.split(' '), start: 0, end: 1440, timeZone: 'UTC' },
  };

  test.each<[string, string, () => unknown, RegExp]>([
    ['a suspended process', 'process-suspended', () => suspend('Terminate'), /Terminate process is suspended/],
    [
      'scale-in protection',
      'all-protected',
      () => (idle.protectedFromScaleIn = busy.protectedFromScaleIn = true),
      /protected from scale-in/,
    ],
    ['a missing permission', 'permission-missing', () => (fn.policies = {}), /policy:live has no invoke permission/],
    ['a function that is gone', 'function-missing', () => delete fn.aliases.live, /policy:live does not exist/],
    ['a function that failed', 'function-not-active', () => (fn.versions[7].State = 'Failed'), /policy:live is Failed/],
    ['no concurrency', 'concurrency', () => (fn.reservedConcurrency = 0), /reserved concurrency is 0/],
    ['calls that fail', 'errors', () => setCallMetrics(account, { Errors: minutes(9, 5) }), /45 calls failed/],
    ['calls that are throttled', 'throttles', () => setCallMetrics(account, { Throttles: [5] }), /throttled 5 calls/],
    ['calls that are late', 'slow-calls', () => setCallMetrics(account, { Duration: [2400] }), /took 2400 ms/],
    [
      'a protection',
      'held',
      () => tagAll({ keep: 'yes' }),
      /but the rules let no instance go: tagged keep \(2 instances\)\.$/,
    ],
    ['a window', 'held', () => setRules({ protect: [ALWAYS] }), /let no instance go: during daily/],
    [
      'a signal with no value',
      'held',
      () => [setRules({ protect: [{ test: 'above', signal: 1, limit: 50 }] }), (idle.metrics = {})],
      /CPUUtilization above 50: no value \(1 instance\)/,
    ],
    [
      'maxTerminating, and the drain that uses it up',
      'held',
      () => [setRules({ maxTerminating: 1 }), wireHook(account), drain()],
      /maxTerminating 1 is used up.*i-0+3 has waited/,
    ],
    [
      'strict zones',
      'held',
      () => [setRules({ strictZones: true }), (idle.tags = { keep: 'yes' }), (busy.zone = 'us-east-1b')],
      /tagged keep.*zoneBalance STRICT/,
    ],
  ])('%s', async (_, reason, arrange, expected) => {
    arrange();
    const { status, headline, ...rest } = await json('explain', GROUP);
    expect({ status, reason: rest.reason, headline }).toEqual({
      status: 1,
      reason,
      headline: expect.stringMatching(expected),
    });
    expect([headline, ...rest.summary].join(' ')).not.toMatch(/would go/i);
  });

  test('a handler of the user\'s own that names nobody', async () => {
    wirePolicy(account);
    account.state(functionsState).set('policy', () => ({ InstanceIDs: [] }));
    expect(await firstLine(GROUP, '--invoke')).toMatchObject({
      status: 1,
      line: expect.stringMatching(/handler names no instance/),
    });
  });

  test('an hour without a call', async () => {
    setCallMetrics(account, { Errors: [], Throttles: [], Duration: [] });
    expect(await json('explain', GROUP)).toMatchObject({
      reason: 'not-called',
      headline: expect.stringMatching(/no call in the last hour/),
    });
  });

  test('who would go, where nothing is in the way', async () => {
    expect(await firstLine(GROUP)).toMatchObject({ status: 0, line: `workers is 1 above its desired capacity. Would go: ${idle.id}.` });
  });

  test('the predefined policies, where there is no function', async () => {
    setGroup({ TerminationPolicies: ['OldestInstance'] });
    expect(await json('explain', GROUP)).toMatchObject({
      status: 0,
      function: null,
      headline: expect.stringContaining('OldestInstance would choose among 2 instances'),
    });
  });

  test('nobody as going, where it may not read the invoke permission', async () => {
    aws().fault = ({ operation }) => (operation === 'GetPolicy' ? 'denied' : undefined);
    expect(await firstLine(GROUP)).toMatchObject({
      status: 3,
      line: expect.stringMatching(/is not known.*lambda:GetPolicy/),
    });
  });
});

describe('explain', () => {
  test('judges by the rules for a refresh while one runs', async () => {
    refresh();
    setRules({ protect: [{ ...KEEP_THEN_CPU.protect[0], causes: ['INSTANCE_REFRESH'] }] });
    tagAll({ keep: 'yes' });
    expect(await firstLine(GROUP)).toMatchObject({
      status: 1,
      line: 'workers is 40% through an instance refresh, but the rules let no instance go: tagged keep (2 instances).',
    });
  });

  test('does not blame scale-in protection while a refresh replaces protected instances too', async () => {
    refresh({ Preferences: { ScaleInProtectedInstances: 'Refresh' } });
    idle.protectedFromScaleIn = busy.protectedFromScaleIn = true;
    expect(await json('explain', GROUP)).toMatchObject({ status: 0, reason: 'shrinking', answer: [idle.id] });
  });

  test('does not blame a failed call whose retry went well', async () => {
    setGroup({ DesiredCapacity: 1 });
    setCallMetrics(account, { Errors: [1], Invocations: [2] });
    expect(await json('explain', GROUP)).toMatchObject({ status: 0, reason: 'shrinking' });
  });

  test('does not hide the minimum size behind a what-if', async () => {
    setGroup({ MinSize: 2 });
    expect((await firstLine(GROUP, '--count', '1')).line).toMatch(/^In this what-if.*As things are, it is at its minimum size/);
  });

  test('shows who is avoided, and that they go last', async () => {
    setRules({ protect: [], avoid: KEEP_THEN_CPU.protect });
    idle.tags = { keep: 'yes' };
    expect(await json('explain', GROUP, '--count', '1')).toMatchObject({
      rules: ['avoid: tagged keep', 'prefer: lowest CPUUtilization'],
      instances: [{ id: busy.id, verdict: 'chosen' }, { id: idle.id, verdict: 'avoided' }],
    });
    busy.tags = { keep: 'yes' };
    expect(await json('explain', GROUP, '--count', '1')).toMatchObject({ status: 0, answer: [idle.id] });
  });

  test('takes an instance, and answers for it', async () => {
    setGroup({ DesiredCapacity: 2 });
    const kept = account.launch({ tags: { keep: 'yes' }, zone: 'us-east-1b' });
    expect([await firstLine(idle.id), await firstLine(busy.id), await firstLine(kept.id)]).toMatchObject([
      {
        status: 0,
        line: expect.stringMatching(`^${idle.id} would go: best-ranked`),
        stdout: expect.not.stringContaining(busy.id),
      },
      { status: 1, line: expect.stringMatching(`^${busy.id} stays: may go, but is not needed now`) },
      {
        status: 1,
        line: expect.stringMatching(`^${kept.id} stays: .*others first, and a rule holds it too \\(tagged keep\\)`),
      },
    ]);
  });
});
