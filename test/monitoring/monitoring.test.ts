import * as fs from 'node:fs';
import * as path from 'node:path';
import { CfnCondition, Duration, Fn } from 'aws-cdk-lib';
import { CfnAutoScalingGroup, GroupMetric, GroupMetrics } from 'aws-cdk-lib/aws-autoscaling';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, Signal, WorkLeases } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { GROUP } from '../stand-in/account';
import { policyRequest } from '../stand-in/request';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

const start = useHooks();
const ALARM = 'AWS::CloudWatch::Alarm';

const { stack, autoScalingGroup } = stackWithGroup();
const steps = [HookStep.awaitSignal(Signal.tag('jobs'), 0)];
const constructs = [
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.tagged('keep')] }),
  new LaunchHook(stack, 'Ready', { autoScalingGroup, steps, timeout: Duration.minutes(12) }),
  new DrainHook(stack, 'Drain', { autoScalingGroup, steps, timeout: Duration.minutes(30) }),
];
const actions = [new SnsAction(new Topic(stack, 'OnCall'))];
constructs.forEach((construct) => construct.addAlarms({ actions }));
constructs.reduce<any>((dashboard, construct) => construct.addDashboard({ dashboard }), undefined);
const fromMethods = constructs.flatMap((construct) => [construct, Object.getPrototypeOf(construct)]
  .flatMap((object) => Object.getOwnPropertyNames(Object.getPrototypeOf(object)))
  .filter((name) => /^metric[A-Z]/.test(name))
  .map((name) => construct[name]()));

const deployment = Deployment.of(stack);
const groupId = deployment.id('AWS::AutoScaling::AutoScalingGroup');
const alarms = deployment.ids(ALARM).map((id) => ({ id, ...deployment.properties(id) }));
const widgets = JSON.parse(deployment.properties(deployment.id('AWS::CloudWatch::Dashboard')).DashboardBody).widgets;

const keyOf = (namespace, name, dimensions) =>
  [namespace, name, ...Object.entries(dimensions).sort().flat()].join(' ').replace(groupId, GROUP);
const alarmKey = ({ Namespace, MetricName, Dimensions }) =>
  keyOf(Namespace, MetricName, Object.fromEntries(Dimensions.map((d) => [d.Name, d.Value])));
const metricsOf = (alarm) => alarm.Metrics?.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []) ?? [alarm];

/** What CloudWatch would take from log lines in the embedded metric format. */
const emittedBy = (logs) => new Map<string, number>(logs.flatMap((line) => (line._aws?.CloudWatchMetrics ?? []).flatMap(
  ({ Namespace, Dimensions, Metrics }) => Dimensions.flatMap((names) => Metrics.map(
    ({ Name }) => [keyOf(Namespace, Name, Object.fromEntries(names.map((name) => [name, line[name]]))), line[Name]],
  )),
)));
const breaching = (logs) =>
  alarms
    .filter((alarm) => alarm.MetricName && emittedBy(logs).get(alarmKey(alarm))! >= alarm.Threshold)
    .map(({ id }) => id.replace(/Alarms|[0-9A-F]{8}$/g, ''));

const policyCall = (fleet, tags, cause) =>
  fleet.invoke(deployment.policyFunction().logicalId, policyRequest([fleet.aws.account.launch({ tags })], 1, cause));

async function everythingRuns(tags) {
  const fleet = start(deployment);
  await policyCall(fleet, tags, 'INSTANCE_REFRESH');
  fleet.launch(fleet.aws.account.launch({ tags }));
  await fleet.run(1);
  const drain = fleet.drain(fleet.aws.account.launch({ tags }));
  await fleet.settle();
  return { fleet, drain };
}

/** A launch and a drain whose step is denied for ten minutes. */
async function logsOfStalls() {
  const fleet = start(deployment);
  fleet.aws.fault = ({ service }) => (service === 'ec2' ? 'denied' : undefined);
  fleet.launch(fleet.aws.account.launch());
  fleet.drain(fleet.aws.account.launch());
  await fleet.run(600);
  return fleet.logs;
}

test('every alarm, widget and metric method watches a metric that is really emitted, with the same dimensions', async () => {
  const { fleet } = await everythingRuns({ jobs: '0' });
  const lambdaMetrics = ['Errors', 'Throttles', 'Invocations'];
  const byAws = [
    ...deployment.ids('AWS::Lambda::Function').flatMap((FunctionName) => [
      ...lambdaMetrics.map((name) => keyOf('AWS/Lambda', name, { FunctionName })),
      keyOf('AWS/States', 'LambdaFunctionsFailed', {
        LambdaFunctionArn: deployment.resolve({ 'Fn::GetAtt': [FunctionName, 'Arn'] }),
      }),
    ]),
    ...deployment.ids('AWS::StepFunctions::StateMachine').flatMap((Ref) => ['ExecutionsFailed', 'ExecutionThrottled']
      .map((name) => keyOf('AWS/States', name, { StateMachineArn: deployment.resolve({ Ref }) }))),
    ...deployment.ids('AWS::Events::Rule').map((RuleName) => keyOf('AWS/Events', 'FailedInvocations', { RuleName })),
    ...deployment.properties(groupId).MetricsCollection[0].Metrics
      .map((name) => keyOf('AWS/AutoScaling', name, { AutoScalingGroupName: groupId })),
  ];
  const emitted = [...emittedBy([...fleet.logs, ...await logsOfStalls()]).keys()];
  const inMethods = fromMethods.map(({ namespace, metricName, dimensions }) =>
    keyOf(namespace, metricName, deployment.resolve(stack.resolve(dimensions))));
  const inWidgets = widgets.flatMap(({ properties }) => properties.metrics ?? [])
    .map((row) => row.filter((part) => typeof part === 'string').join(' ').replace(groupId, GROUP));
  const inAlarms = alarms.flatMap(metricsOf).map(alarmKey);

  expect(Math.min(inAlarms.length, inWidgets.length)).toBeGreaterThan(30);
  const known = [...emitted, ...byAws];
  expect([...inAlarms, ...inWidgets, ...inMethods].filter((key) => !known.includes(key))).toEqual([]);
  expect(inMethods).toEqual(expect.arrayContaining(emitted));
  expect(breaching(fleet.logs)).toEqual([]);
});

test('a blocked refresh, an abandoned launch and a drain that times out at 30 minutes each reach their alarm', async () => {
  const { fleet, drain } = await everythingRuns({ keep: 'yes', jobs: '1' });
  const names = ['PolicyScaleInBlocked', 'PolicyRefreshBlocked', 'ReadyLaunchesAbandoned', 'DrainDrainTimedOut'];
  expect(breaching(fleet.logs)).toEqual(expect.arrayContaining(names));
  expect(Math.round(lengthOf(drain) / 60)).toBe(30);
  const { Period, EvaluationPeriods } = alarms.find(({ id }) => /RefreshBlocked/.test(id));
  expect(Period * EvaluationPeriods).toBe(15 * 60);
});

test('a step that is denied reaches its alarm within ten minutes', async () => {
  expect(breaching(await logsOfStalls())).toEqual(['ReadyHookStalled', 'DrainHookStalled']);
});

test('a signal that cannot be read reaches its alarm, and a blocked scale-in is no blocked refresh', async () => {
  const fleet = start(deployment);
  fleet.aws.fault = () => 'denied';
  await policyCall(fleet, {}, 'SCALE_IN');
  expect(breaching(fleet.logs)).toEqual(['PolicyScaleInBlocked', 'PolicySourceFailing']);
});

test('every field that a saved query names is in the logs', async () => {
  const { fleet } = await everythingRuns({ keep: 'yes', jobs: '1' });
  const language = 'filter fields sort desc limit and or stats count as by calls ispresent'.split(' ');
  const queries = deployment.ids('AWS::Logs::QueryDefinition').map((id) => deployment.properties(id));
  const fields = queries
    .flatMap(({ QueryString }) => QueryString.replace(/"\w+"|@\w+|\.[\w.]+/g, '').match(/[a-z]+/gi))
    .filter((word) => !language.includes(word));
  expect(fleet.logs.flatMap(Object.keys)).toEqual(expect.arrayContaining(fields));
  expect(new Set(queries.map(({ Name }) => Name)).size).toBe(9);
});

test('every alarm acts and links to its own entry in the runbook, which has no other', () => {
  const runbook = fs.readFileSync(path.join(__dirname, '../../docs/runbook.md'), 'utf8');
  const entries = [...runbook.matchAll(/^### (\w+)$/gm)].map(([, name]) => name.toLowerCase());
  const fleet = stackWithGroup();
  new WorkLeases(fleet.stack, 'Leases', { autoScalingGroup: fleet.autoScalingGroup }).addAlarms({
    actions: [new SnsAction(new Topic(fleet.stack, 'OnCall'))],
  });
  const leased = Deployment.of(fleet.stack);
  const all = [...alarms, ...leased.ids(ALARM).map((id) => leased.properties(id))];

  expect(new Set(all.map(({ AlarmDescription }) => AlarmDescription.split('runbook.md#')[1]))).toEqual(
    new Set(entries),
  );
  expect(all.filter(({ AlarmActions }) => AlarmActions?.length !== 1)).toEqual([]);
});

test('alarms and dashboards refer to the group, and the group does not wait for them', () => {
  expect([...deployment.dependencies(groupId)].filter((id) => /Alarms|Dashboard/.test(id))).toEqual([]);
});

test('policies with one id keep their saved queries apart, and what names a conditional group shares its condition', () => {
  const { stack: both } = stackWithGroup();
  for (const id of ['A', 'B']) {
    const scope = new Construct(both, id);
    const group = new CfnAutoScalingGroup(scope, 'Group', { minSize: '0', maxSize: '1' });
    group.cfnOptions.condition = new CfnCondition(both, `Has${id}`, {
      expression: Fn.conditionEquals(both.region, id),
    });
    const policy = new CustomTerminationPolicy(scope, 'Policy', { autoScalingGroup: group });
    policy.addAlarms();
    policy.addDashboard();
  }
  const made = Deployment.of(both);
  expect(new Set(made.ids('AWS::Logs::QueryDefinition').map((id) => made.properties(id).Name)).size).toBe(6);
  for (const id of [...made.ids(ALARM), ...made.ids('AWS::CloudWatch::Dashboard')])
    expect(made.template.Resources[id].Condition).toBe(`Has${id[0]}`);
});

test('a handler of the user\'s own gets alarms on AWS\'s metrics alone, and no metric that nothing would emit', () => {
  const fleet = stackWithGroup();
  const handler = new lambda.Function(fleet.stack, 'Mine', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
  });
  const policy = new CustomTerminationPolicy(fleet.stack, 'Policy', {
    autoScalingGroup: fleet.autoScalingGroup,
    handler,
  });
  expect(policy.addAlarms().flatMap(({ metric }: any) => Object.values<any>(metric.usingMetrics ?? { metric }))
    .map(({ namespace }) => namespace))
    .toEqual([...Array(3).fill('AWS/Lambda'), ...Array(3).fill('AWS/AutoScaling')]);
  expect(() => policy.metricBlocked()).toThrow(/Fleet\/Policy: .*handler of its own/);
});

test.each([
  [(policy) => policy.addAlarms({ refreshBlockedFor: Duration.hours(1) }), /refreshBlockedFor is 1 hour/],
  [(policy) => [policy.addAlarms(), policy.addAlarms()], /addAlarms\(\) was called twice/],
])('misuse %# is an error', (misuse, message) => {
  const fleet = stackWithGroup();
  const policy = new CustomTerminationPolicy(fleet.stack, 'Policy', { autoScalingGroup: fleet.autoScalingGroup });
  expect(() => misuse(policy)).toThrow(message);
});

test('the group collects the metrics that the alarms read, beside its own, unless it collects them all', () => {
  const collected = (groupMetrics) => {
    const fleet = stackWithGroup({ groupMetrics });
    new CustomTerminationPolicy(fleet.stack, 'Policy', { autoScalingGroup: fleet.autoScalingGroup }).addAlarms();
    return Deployment.of(fleet.stack).properties(groupId).MetricsCollection;
  };
  expect(collected([new GroupMetrics(GroupMetric.MAX_SIZE, GroupMetric.DESIRED_CAPACITY)])).toEqual([{
    Granularity: '1Minute',
    Metrics: ['GroupMaxSize', 'GroupDesiredCapacity', 'GroupInServiceCapacity', 'GroupInServiceInstances'],
  }]);
  expect(collected([GroupMetrics.all()])).toEqual([{ Granularity: '1Minute' }]);
});

describe('an alarm on metric math', () => {
  /** CloudWatch's documented rules for one period: a missing datapoint counts as 0, and x / 0 gives no datapoint. */
  function fires(name: RegExp, datapoints: Record<string, number>) {
    const { Metrics, Threshold } = alarms.find(({ id }) => name.test(id));
    const inputs = Metrics.filter(({ MetricStat }) => MetricStat);
    const values = inputs.map(({ MetricStat }) => datapoints[MetricStat.Metric.MetricName] ?? 0);
    const source = Metrics.find(({ Expression }) => Expression).Expression.replaceAll(' AND ', ' && ');
    const evaluate = new Function('IF', 'FILL', ...inputs.map(({ Id }) => Id), `return ${source}`);
    return evaluate((test, yes, no) => (test ? yes : no), (value) => value, ...values) >= Threshold;
  }
  const sizes = (GroupInServiceCapacity, GroupInServiceInstances, GroupDesiredCapacity) => (
    { GroupInServiceCapacity, GroupInServiceInstances, GroupDesiredCapacity }
  );

  test.each<[string, RegExp, Record<string, number>, boolean]>([
    ['a surplus that the function never hears of', /ScaleInStalled/, sizes(5, 5, 4), true],
    ['a surplus on which it decides', /ScaleInStalled/, { ...sizes(5, 5, 4), Asked: 27 }, false],
    ['a group at its desired capacity', /ScaleInStalled/, sizes(4, 4, 4), false],
    ['an empty group', /ScaleInStalled/, sizes(0, 0, 0), false],
    ['a weighted group that is less than an instance over', /ScaleInStalled/, sizes(12, 3, 9), false],
    ['a weighted group that is an instance over', /ScaleInStalled/, sizes(12, 3, 8), true],
    ['a drain with no sweep', /^Drain.*NotRunning/, { GroupTerminatingInstances: 1 }, true],
    ['a launch with no sweep', /^Ready.*NotRunning/, { GroupPendingInstances: 1 }, true],
    ['a drain with a sweep', /^Drain.*NotRunning/, { GroupTerminatingInstances: 1, Invocations: 5 }, false],
    ['a new stack', /^Drain.*NotRunning/, {}, false],
    ['a rule that cannot invoke', /^Drain.*HookErrors/, { FailedInvocations: 1 }, true],
    ['a state machine that cannot invoke', /^Drain.*HookErrors/, { LambdaFunctionsFailed: 1 }, true],
    ['a throttled function', /^Drain.*HookThrottled/, { Throttles: 1 }, true],
  ])('given %s', (_name, alarm, datapoints, expected) => {
    expect(fires(alarm, datapoints)).toBe(expected);
  });
});

test('each alarm needs no longer than the runbook says', () => {
  const runbook = fs.readFileSync(path.join(__dirname, '../../docs/runbook.md'), 'utf8');
  for (const { AlarmDescription, EvaluationPeriods, DatapointsToAlarm } of alarms) {
    const row = runbook
      .split('\n')
      .find(
        (line) =>
          /^\|/.test(line)
          && line.includes(`(#${AlarmDescription.split('#')[1]})`)
          && /(minutes|hour)[^|]*\|$/.test(line),
      );
    const [, count, unit] = /(\d+) (minute|hour)[^|]*\|$/.exec(row!)!;
    expect(5 * (DatapointsToAlarm ?? EvaluationPeriods)).toBeLessThanOrEqual(
      Number(count) * (unit === 'hour' ? 60 : 1),
    );
  }
});

test('a hook gives its metrics and alarms before it has a step', () => {
  const fleet = stackWithGroup();
  const hook = new DrainHook(fleet.stack, 'Drain', { autoScalingGroup: fleet.autoScalingGroup });
  const [metric, made] = [hook.metricTimedOut(), hook.addAlarms()];
  hook.addStep(steps[0]);
  expect(metric.dimensions).toMatchObject({ LifecycleHookName: hook.lifecycleHookName });
  expect(Deployment.of(fleet.stack).ids(ALARM)).toHaveLength(made.length);
});
