import { Duration, type Stack } from 'aws-cdk-lib';
import { split } from 'shlex';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, WorkLeases } from '../../src';
import { AGENT_LEASE, ITEM } from '../../src/core/lease-item';
import { SETTINGS_VARIABLE } from '../../src/core/names';
import { parseSettings } from '../../src/core/settings-variables';
import { GROUP, type Account, type Instance } from '../stand-in/account';
import { createLeaseTable, dynalite, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { eventRules, type EventRule } from '../stand-in/event-rules';
import { lambdaFunctions } from '../stand-in/lambda-reads';
import { beginTransition, lifecycle, lifecycleState, type Route, type Transition } from '../stand-in/lifecycle';
import { snsTopics } from '../stand-in/sns-topics';
import { stepFunctionsState } from '../stand-in/step-functions';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { ACCOUNT } from '../support/loopback';
import { addHook, install, wireHook } from './accounts';
import { useAccount } from './harness';
import { runInProcess } from './in-process';

const { aws, cli, json, diagnose } = useAccount(runInProcess);
const MINUTE = 60_000;
const LAUNCHING = 'autoscaling:EC2_INSTANCE_LAUNCHING';
let account: Account;

function waitFor(minutes: number, transition: Transition = 'terminate', route?: Route): Instance {
  const instance = account.launch();
  for (const action of beginTransition(aws(), instance, transition, route)) {
    action.startedAt -= minutes * MINUTE;
    action.heartbeats.push(Date.now());
  }
  return instance;
}

/** Does what a printed `complete-lifecycle-action` command says. */
function release(command: string): void {
  const words = split(command);
  const option = (name: string) => words[words.indexOf(name) + 1];
  lifecycle.operations.CompleteLifecycleAction({
    AutoScalingGroupName: option('--auto-scaling-group-name'),
    LifecycleHookName: option('--lifecycle-hook-name'),
    InstanceId: option('--instance-id'),
    LifecycleActionResult: option('--lifecycle-action-result'),
  }, aws());
}

beforeEach(() => {
  account = aws().account;
  account.launch();
});

function synthesize(add: (stack: Stack, props: any) => unknown): () => Deployment {
  let deployment: Deployment;
  beforeAll(() => {
    const { stack, autoScalingGroup } = stackWithGroup();
    add(stack, { autoScalingGroup });
    deployment = Deployment.of(stack);
  });
  beforeEach(() => install(account, deployment));
  return () => deployment;
}

/** A drain in its first step, with the state that the first release stored, which later ones read too. */
function drainOn(deployment: Deployment, minutes: number, step: object = {}) {
  const instance = waitFor(minutes);
  const stateMachineArn = deployment.resolve({ Ref: deployment.id('AWS::StepFunctions::StateMachine', /Drain/) });
  const advance = deployment.function(deployment.id('AWS::Lambda::Function', /Drain.*Advance/));
  const startedAt = Date.now() - minutes * MINUTE;
  const claim = {
    version: 1,
    action: { instanceId: instance.id, transition: 'terminate' },
    startedAt,
    turns: 0,
    reports: [],
  };
  const name = `${instance.id}-1`;
  const execution = {
    executionArn: `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`,
    stateMachineArn,
    name,
    input: JSON.stringify(claim),
    state: {
      ...claim,
      turns: 9,
      plan: parseSettings(advance.environment),
      step: { startedAt, errorsInARow: 0, ...step },
    },
    status: 'RUNNING',
    startDate: startedAt / 1000,
  };
  account.state(stepFunctionsState).executions.set(execution.executionArn, execution);
  return { id: instance.id, execution };
}

describe('on a synthesized stack with a policy and hooks, doctor', () => {
  const deployment = synthesize((stack, props) => {
    new CustomTerminationPolicy(stack, 'Policy', { ...props, protect: [Protection.tagged('keep')] });
    new LaunchHook(stack, 'Ready', { ...props, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
    new LaunchHook(stack, 'Booted', props).completeCommand();
    new DrainHook(stack, 'Drain', {
      ...props,
      steps: [HookStep.runCommand(['./drain.sh'])],
      timeout: Duration.hours(6),
    });
  });
  const drainFor = (minutes: number, step?: object) => drainOn(deployment(), minutes, step).execution;

  test('finds nothing wrong at rest, nor with a launch and a drain that is four hours into its six', async () => {
    expect(await diagnose()).toEqual([]);
    drainFor(240);
    waitFor(2, 'launch');
    expect(await diagnose()).toEqual([]);
  });

  test('finds a drain whose steps are no longer running', async () => {
    drainFor(30).status = 'FAILED';
    expect(await diagnose()).toEqual(['fault no-execution']);
  });

  test('does not take a drain that ends while it looks for one without steps', async () => {
    const execution = drainFor(30);
    aws().fault = ({ operation }) => {
      if (operation !== 'ListExecutions') return undefined;
      execution.status = 'SUCCEEDED';
      account.members().at(-1)!.lifecycleState = 'Terminating:Proceed';
    };
    expect(await diagnose()).toEqual([]);
  });

  test('finds a step that keeps failing, and explain names its error', async () => {
    drainFor(30, {
      failingSince: Date.now() - 20.5 * MINUTE,
      errorsInARow: 40,
      detail: 'AccessDenied: no ssm:SendCommand',
    });
    account.group().fields.DesiredCapacity = 1;
    expect(await diagnose()).toEqual(['warning hook-stalled']);
    expect((await json('explain', GROUP)).headline).toMatch(/step 1 of 1, .*stalled .*AccessDenied: no ssm:SendCommand/);
  });

  test('finds a drain whose function has stopped taking turns', async () => {
    drainFor(60, { dueAt: Date.now() - 30 * MINUTE });
    expect(await diagnose()).toEqual(['warning hook-stalled']);
  });

  test('does not count time in a queue against the timeout, even of drains whose steps it has not read', async () => {
    for (let n = 0; n < 12; n++)
      Object.assign(drainFor(7 * 60 - n).state, { phase: 'working', queuedMs: 300 * MINUTE });
    expect(await diagnose()).toEqual([]);
  });

  test('finds a drain that is past its timeout, and a launch too, which it would not put into service', async () => {
    drainFor(6 * 60 + 20);
    waitFor(30, 'launch');
    expect((await json('doctor', GROUP)).findings.filter(({ severity }: any) => severity === 'fault')).toMatchObject([
      { code: 'stuck-waiting', command: expect.stringContaining('CONTINUE') },
      { code: 'stuck-waiting', command: expect.stringContaining('ABANDON') },
    ]);
  });

  test('finds the rules gone', async () => {
    account.state(eventRules).clear();
    expect(await diagnose()).toEqual(['fault hook-unheard', 'fault hook-unheard']);
  });
});

describe('on hooks that have the user\'s own notification metadata, doctor', () => {
  const deployment = synthesize((stack, { autoScalingGroup }) => {
    const props = { autoScalingGroup, notificationMetadata: 'team=builds' };
    new DrainHook(stack, 'Drain', {
      ...props,
      steps: [HookStep.runCommand(['./drain.sh'])],
      timeout: Duration.hours(6),
    });
    new LaunchHook(stack, 'Booted', props).completeCommand();
  });

  test('goes by the timeout and the steps all the same', async () => {
    const { execution } = drainOn(deployment(), 240);
    expect(await diagnose()).toEqual(['warning hook-unheard']);
    drainOn(deployment(), 300);
    execution.status = 'FAILED';
    expect(await diagnose()).toEqual(['warning hook-unheard', 'warning near-timeout', 'fault no-execution']);
  });
});

describe('on a group with leases and no policy function', () => {
  const deployment = synthesize((stack, props) => {
    new WorkLeases(stack, 'Leases', props).drainHook.addStep(HookStep.runCommand(['./flush.sh']));
  });
  const table = () => deployment().id('AWS::DynamoDB::Table');
  beforeEach(async () => {
    account.group().fields.DesiredCapacity = 1;
    await createLeaseTable(account, table());
  });

  async function setAgent(id: string, names: string[], jobs = names.length, until = Date.now() + 5 * MINUTE) {
    await setLease(account, table(), id, AGENT_LEASE, until);
    await dynalite(account, 'UpdateItem', {
      TableName: table(),
      Key: { [ITEM.key]: { S: KEY_PREFIX + id } },
      AttributeUpdates: {
        [ITEM.jobs]: { Value: { N: String(jobs) } },
        [ITEM.names]: { Value: { S: names.join(', ') } },
      },
    });
  }
  async function drainForHours(hours: number) {
    const { id } = drainOn(deployment(), hours * 60, { detail: 'leased: build-4711' });
    await setAgent(id, ['build-4711']);
    return id;
  }

  test('doctor warns of a 40-hour drain, with its lease, step and time left, and a command that ends it', async () => {
    const id = await drainForHours(40);
    const { status, stdout } = await cli('doctor', GROUP);
    expect(status).toBe(0);
    expect(stdout).toMatch(/WARNING +\[near-timeout\] 1 instance is close to the timeout.*for 1 d 16 h/);
    expect(stdout).toMatch(/step 1 of 2, awaitLeases.*; 7 h 4\d min left.*\n +held by lease build-4711\n/);
    release(/aws autoscaling complete-lifecycle-action.*/.exec(stdout)![0]);
    expect(account.instances.get(id)!.lifecycleState).not.toMatch(/Wait/);
  });

  test('explain names the lease in its first line, for the group and for the instance', async () => {
    const id = await drainForHours(40);
    const wait = `${id} has waited 1 d 16 h to leave on the hook Fleet-\\w+; held by lease build-4711; 7 h 4\\d min left`;
    expect(await cli('explain', GROUP)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(`^workers is waiting for 1 instance to leave. ${wait}[^]*--instance-id ${id}`),
    });
    expect(await cli('explain', id)).toMatchObject({ status: 1, stdout: expect.stringMatching(`^${wait}`) });
  });

  test('explain counts the agent\'s jobs and the leases in the table, but not the agent\'s own', async () => {
    const id = await drainForHours(1);
    await setAgent(id, ['a', 'b', 'c'], 5);
    await setLease(account, table(), id, 'windows-job');
    await setLease(account, table(), id, 'lapsed-job', Date.now() - MINUTE);
    expect((await json('explain', GROUP)).headline).toContain('held by leases a, b, c, windows-job and 2 others;');
  });

  test('explain finds the table of a deployment whose dispatcher does not name it', async () => {
    await drainForHours(1);
    const dispatcher = account.state(lambdaFunctions).get(deployment().id('AWS::Lambda::Function', /Dispatch/))!;
    const { Variables } = dispatcher.versions.$LATEST.Environment as any;
    Variables[SETTINGS_VARIABLE] = JSON.stringify({ ...parseSettings<object>(Variables), leases: undefined });
    expect((await json('explain', GROUP)).waits).toMatchObject([{ leases: { names: ['build-4711'] } }]);
  });

  test('explain reads the steps of the ten longest waits, or of all with --all', async () => {
    for (let hours = 1; hours <= 12; hours++) await drainForHours(hours);
    const stepsShown = async (...args: string[]) =>
      (await json('explain', GROUP, ...args)).waits.map(({ hooks }: any) => Number(Boolean(hooks[0].step))).join('');
    expect([await stepsShown(), await stepsShown('--all')]).toEqual(['111111111100', '111111111111']);
  });

  test('explain still shows a wait and its lease when it may not read the steps', async () => {
    await drainForHours(1);
    aws().fault = ({ operation }) => (operation === 'GetExecutionHistory' ? 'denied' : undefined);
    expect(await cli('explain', GROUP)).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/^.*held by lease build-4711/),
      stderr: expect.stringContaining('No permission for states:GetExecutionHistory'),
    });
  });

  test('doctor finds an agent that has stopped renewing, among many that have not', async () => {
    const [silent, ...others] = Array.from({ length: 102 }, () => account.launch().id);
    delete account.group().fields.DesiredCapacity;
    await Promise.all(others.map((id) => setAgent(id, ['job'])));
    await setAgent(silent, ['job'], 1, Date.now() - MINUTE);
    expect((await json('doctor', GROUP)).findings.filter(({ severity }: any) => severity !== 'note'))
      .toMatchObject([{ severity: 'warning', code: 'agent-lapsed', instances: [silent] }]);
  });

  test('doctor does not count the drain hook\'s interest in launches as a listener to a launch hook', async () => {
    account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
    addHook(account, { LifecycleHookName: 'boot', LifecycleTransition: LAUNCHING });
    expect(await diagnose()).toEqual(['warning hook-unheard']);
  });
});

describe('on a launch hook that has no listener, doctor', () => {
  beforeEach(() =>
    addHook(account, { LifecycleHookName: 'boot', LifecycleTransition: LAUNCHING, HeartbeatTimeout: 300 }));

  test.each<[string, object | undefined, string[]]>([
    ['finds nothing where the last instance completed it, however long its warm-up', { StatusCode: 'Successful' }, []],
    ['only warns where no launch is on record', undefined, ['warning hook-unheard']],
    [
      'finds a fault where the last instance timed out',
      { StatusCode: 'Cancelled', StatusMessage: 'Lifecycle Action with token 1 was abandoned: Heartbeat Timeout' },
      ['fault hook-unheard', 'warning activity-failed'],
    ],
  ])('%s', async (_, activity, expected) => {
    const times = { StartTime: new Date(Date.now() - 20 * MINUTE), EndTime: new Date() };
    const Description = 'Launching a new EC2 instance: i-0a';
    if (activity) account.state(lifecycleState).activities.push({ Description, ...times, ...activity });
    expect(await diagnose()).toEqual(expected);
  });
});

describe('on a hook that was wired by hand, doctor', () => {
  const TOPIC = `arn:aws:sns:us-east-1:${ACCOUNT}:drains`;
  let rule: EventRule;
  beforeEach(() => void (rule = wireHook(account)));

  const notify = (subscriptions: string[]) => {
    account.state(eventRules).clear();
    account.state(snsTopics).set(TOPIC, subscriptions);
    account.state(lifecycleState).hooks[0].NotificationTargetARN = TOPIC;
  };

  test.each<[string, () => unknown, RegExp]>([
    [
      'a rule for another group',
      () => (rule.pattern = { detail: { AutoScalingGroupName: [{ prefix: 'web' }] } }),
      /no EventBridge rule matches.*waits 5 min/,
    ],
    [
      'a disabled rule',
      () => (rule.state = 'DISABLED'),
      /on-drain is disabled.*aws events enable-rule --name on-drain/s,
    ],
    [
      'a rule that only logs',
      () => (rule.targets = [{ Arn: `arn:aws:logs:us-east-1:${ACCOUNT}:log-group:audit` }]),
      /only stores its events/,
    ],
    [
      'a target that the rule may not invoke',
      () => (account.state(lambdaFunctions).get('drainer')!.policies = {}),
      /no permission to invoke drainer/,
    ],
    [
      'a topic with no confirmed subscription',
      () => notify(['PendingConfirmation']),
      /drains has no confirmed subscription/,
    ],
  ])('says that nothing listens behind %s', async (_, spoil, why) => {
    spoil();
    const { status, stdout } = await cli('doctor', GROUP);
    expect(status).toBe(1);
    expect(stdout).toMatch(/FAULT +\[hook-unheard\] Nothing listens to the hook drain/);
    expect(stdout).toMatch(why);
  });

  test('accepts a topic with a subscription', async () => {
    notify([`${TOPIC}:1`]);
    expect(await diagnose()).toEqual([]);
  });

  test('finds the rule behind 250 others, and has AWS test only that one', async () => {
    const rules = account.state(eventRules);
    rules.clear();
    for (let n = 0; n < 250; n++)
      rules.set(`other-${n}`, { pattern: n % 2 ? { source: ['aws.s3'] } : undefined, targets: [] });
    rules.set('on-drain', {
      ...rule,
      pattern: { $or: [{ source: ['aws.ecs'] }, { detail: { LifecycleHookName: [{ prefix: 'dra' }] } }] },
    });
    expect(await diagnose()).toEqual([]);
    expect(aws().calls.filter(({ operation }) => operation === 'TestEventPattern')).toHaveLength(1);
  });

  test('finds nothing when instances seem to complete the hook themselves', async () => {
    account.state(eventRules).clear();
    const StartTime = new Date(Date.now() - 9 * MINUTE);
    account
      .state(lifecycleState)
      .activities.push({
        StatusCode: 'Successful',
        Description: 'Terminating EC2 instance: i-0a',
        StartTime,
        EndTime: new Date(Number(StartTime) + MINUTE),
      });
    expect(await diagnose()).toEqual([]);
  });

  test('gives a command for each of two hooks, and it takes both to release the instance', async () => {
    addHook(account, { LifecycleHookName: 'backup', LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING' });
    const instance = waitFor(2);
    const { commands } = (await json('doctor', GROUP)).findings.find(({ code }: any) => code === 'waiting');
    expect((await json('explain', GROUP)).waits).toMatchObject([{ commands }]);
    expect(commands.map((command: string) => {
      release(command);
      return instance.lifecycleState.endsWith(':Wait');
    })).toEqual([true, false]);
  });

  test('sorts waits by their length, past the first page of activities and in the warm pool', async () => {
    account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
    const [stuck, toPool, long] = [waitFor(600), waitFor(520, 'terminate', { destination: 'WarmPool' }), waitFor(200)];
    const brief = Array.from({ length: 120 }, () => waitFor(2).id);
    const retained = account.launch({ lifecycleState: 'Terminating:Retained' });
    const findings = (await json('doctor', GROUP)).findings.filter(({ check }: any) => check === 'waits');
    expect(findings).toMatchObject([
      { severity: 'fault', code: 'retained', instances: [retained.id] },
      { severity: 'fault', instances: [stuck.id, toPool.id], problem: '2 instances are stuck past the timeout, waiting to leave on drain, the longest for 10 h.' },
      { severity: 'warning', code: 'long-wait', instances: [long.id] },
      { severity: 'note', code: 'waiting', instances: brief },
    ]);
  });

  test('passes on what AWS says of a cancelled activity', async () => {
    const StartTime = new Date(Date.now() - 9 * MINUTE);
    account
      .state(lifecycleState)
      .activities.push({ StatusCode: 'Cancelled', StatusMessage: 'Could not scale.', StartTime, EndTime: StartTime });
    expect((await cli('doctor', GROUP)).stdout).toMatch(/WARNING +\[activity-failed\] The last activity, 9 min ago, is Cancelled: Could not scale./);
  });
});
