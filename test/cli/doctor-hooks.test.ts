import { Duration } from 'aws-cdk-lib';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection } from '../../src';
import { GROUP, type Account, type Instance } from '../stand-in/account';
import { eventRules, type EventRule } from '../stand-in/event-rules';
import { lambdaFunctions } from '../stand-in/lambda-reads';
import { beginTransition, lifecycleState, type Route, type Transition } from '../stand-in/lifecycle';
import { snsTopics } from '../stand-in/sns-topics';
import { stepFunctionsState } from '../stand-in/step-functions';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { ACCOUNT } from '../support/loopback';
import { install, wireHook } from './accounts';
import { useAccount } from './harness';

const { aws, cli, json, diagnose } = useAccount();
const MINUTE = 60_000;
let account: Account;

function waitFor(minutes: number, transition: Transition = 'terminate', route?: Route): Instance {
  const instance = account.launch();
  for (const action of beginTransition(aws(), instance, transition, route)) action.startedAt -= minutes * MINUTE;
  return instance;
}

beforeEach(() => {
  account = aws().account;
  account.launch();
});

describe('on a synthesized stack with a policy and hooks, doctor', () => {
  let deployment: Deployment;
  beforeAll(() => {
    const { stack, autoScalingGroup } = stackWithGroup();
    new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.tagged('keep')] });
    new LaunchHook(stack, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
    new LaunchHook(stack, 'Booted', { autoScalingGroup });
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [HookStep.runCommand(['./drain.sh'])], timeout: Duration.hours(6) });
    deployment = Deployment.of(stack);
  });
  beforeEach(() => install(account, deployment));

  function drainFor(minutes: number) {
    const stateMachineArn = deployment.resolve({ Ref: deployment.id('AWS::StepFunctions::StateMachine', /^Drain/) });
    const name = `${waitFor(minutes).id}-1`;
    const execution = { executionArn: name, stateMachineArn, name, input: '{}', status: 'RUNNING', startDate: 0 };
    account.state(stepFunctionsState).executions.set(name, execution);
    return execution;
  }

  test('finds nothing wrong, not even with a drain that is five hours into its six', async () => {
    drainFor(300);
    expect(await diagnose()).toEqual([]);
  });

  test('finds a drain whose steps are no longer running', async () => {
    drainFor(30).status = 'FAILED';
    expect(await diagnose()).toEqual(['fault no-execution']);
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
    ['a rule for another group', () => (rule.pattern = { detail: { AutoScalingGroupName: [{ prefix: 'web' }] } }), /no EventBridge rule matches.*waits 5 min/],
    ['a disabled rule', () => (rule.state = 'DISABLED'), /on-drain is disabled.*aws events enable-rule --name on-drain/s],
    ['a rule that only logs', () => (rule.targets = [{ Arn: `arn:aws:logs:us-east-1:${ACCOUNT}:log-group:audit` }]), /only stores its events/],
    ['a target that the rule may not invoke', () => (account.state(lambdaFunctions).get('drainer')!.policies = {}), /no permission to invoke drainer/],
    ['a topic with no confirmed subscription', () => notify(['PendingConfirmation']), /drains has no confirmed subscription/],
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
    for (let n = 0; n < 250; n++) rules.set(`other-${n}`, { pattern: n % 2 ? { source: ['aws.s3'] } : undefined, targets: [] });
    rules.set('on-drain', { ...rule, pattern: { $or: [{ source: ['aws.ecs'] }, { detail: { LifecycleHookName: [{ prefix: 'dra' }] } }] } });
    expect(await diagnose()).toEqual([]);
    expect(aws().calls.filter(({ operation }) => operation === 'TestEventPattern')).toHaveLength(1);
  });

  test('only warns when instances seem to complete the hook themselves', async () => {
    account.state(eventRules).clear();
    const StartTime = new Date(Date.now() - 9 * MINUTE);
    account.state(lifecycleState).activities.push(
      { StatusCode: 'Successful', Description: 'Terminating EC2 instance: i-0a', StartTime, EndTime: new Date(Number(StartTime) + MINUTE) },
    );
    expect(await diagnose()).toEqual(['warning hook-unheard']);
  });

  test('sorts waits by their length, past the first page of activities and in the warm pool', async () => {
    account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
    const [stuck, toPool, long] = [waitFor(200), waitFor(90, 'terminate', { destination: 'WarmPool' }), waitFor(20)];
    const brief = Array.from({ length: 120 }, () => waitFor(2).id);
    const retained = account.launch({ lifecycleState: 'Terminating:Retained' });
    const findings = (await json('doctor', GROUP)).findings.filter(({ check }: any) => check === 'waits');
    expect(findings).toMatchObject([
      { severity: 'fault', code: 'retained', instances: [retained.id] },
      { severity: 'fault', instances: [stuck.id, toPool.id], problem: '2 instances are stuck waiting to leave on drain, the longest for 3 h 20 min.' },
      { severity: 'warning', code: 'long-wait', instances: [long.id] },
      { severity: 'note', code: 'waiting', instances: brief },
    ]);
  });

  test('passes on what AWS says of a cancelled activity', async () => {
    const StartTime = new Date(Date.now() - 9 * MINUTE);
    account.state(lifecycleState).activities.push({ StatusCode: 'Cancelled', StatusMessage: 'Could not scale.', StartTime, EndTime: StartTime });
    expect((await cli('doctor', GROUP)).stdout).toMatch(/WARNING +\[activity-failed\] The last activity, 9 min ago, is Cancelled: Could not scale./);
  });
});
