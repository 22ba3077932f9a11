/** Accounts for the CLI to read: one made from a synthesized stack, and one wired by hand. */
import { SETTINGS_VARIABLE } from '../../src/core/names';
import type { PolicySettings } from '../../src/core/policy-settings';
import type { MetricSettings } from '../../src/core/signal-settings';
import { GROUP, type Account } from '../stand-in/account';
import { autoScaling } from '../stand-in/auto-scaling';
import { cloudFormation } from '../stand-in/cloudformation';
import { cloudWatch, cloudWatchState } from '../stand-in/cloudwatch';
import { dynamoDb } from '../stand-in/dynamodb';
import { ec2 } from '../stand-in/ec2';
import { eventRuleReads, eventRules, ruleArn } from '../stand-in/event-rules';
import { lambdaInvoke } from '../stand-in/lambda-invoke';
import { addPermission, functionArn, lambdaFunctions, lambdaReads } from '../stand-in/lambda-reads';
import { lifecycle, lifecycleState } from '../stand-in/lifecycle';
import { alarmReads, scaling } from '../stand-in/scaling';
import { snsTopicReads } from '../stand-in/sns-topics';
import { stepFunctions } from '../stand-in/step-functions';
import type { Deployment } from '../support/deployment';
import { ACCOUNT } from '../support/loopback';

export const ROLE = `arn:aws:iam::${ACCOUNT}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling`;
export const POLICY_ARN = functionArn('policy', 'live');

export const CLI_APIS = [
  autoScaling,
  lifecycle,
  scaling,
  cloudWatch,
  alarmReads,
  cloudFormation,
  dynamoDb,
  ec2,
  eventRuleReads,
  lambdaReads,
  lambdaInvoke,
  snsTopicReads,
  stepFunctions,
];

export const CPU: MetricSettings = {
  kind: 'metric',
  namespace: 'AWS/EC2',
  name: 'CPUUtilization',
  statistic: 'Average',
  period: 300,
  instanceDimension: 'InstanceId',
};
export const LEAST_CPU: PolicySettings = { signals: [CPU], protect: [], prefer: [{ order: 'lowest', signal: 0 }] };
export const KEEP_THEN_CPU: PolicySettings = {
  signals: [{ kind: 'hold', key: 'keep' }, CPU],
  protect: [{ test: 'above', signal: 0, limit: 0 }],
  prefer: [{ order: 'lowest', signal: 1 }],
};

export function addHook(account: Account, hook: any) {
  const { hooks } = account.state(lifecycleState);
  return hooks[hooks.push({ AutoScalingGroupName: GROUP, ...hook }) - 1];
}

/** Creates what the template declares, with its group as `GROUP`. */
export function install(account: Account, deployment: Deployment): void {
  const each = (type: string) => deployment.ids(type).map((id) => [id, deployment.properties(id)] as const);
  const functions = account.state(lambdaFunctions);
  for (const [id, { Environment, LoggingConfig, ReservedConcurrentExecutions }] of each('AWS::Lambda::Function')) {
    functions.set(id, {
      versions: { $LATEST: { Environment, LoggingConfig } },
      aliases: {},
      policies: {},
      reservedConcurrency: ReservedConcurrentExecutions,
    });
  }
  for (const [, { FunctionName, Name }] of each('AWS::Lambda::Alias')) {
    const { versions, aliases } = functions.get(FunctionName)!;
    versions[1] = structuredClone(versions.$LATEST);
    aliases[Name] = '1';
  }
  for (const [, permission] of each('AWS::Lambda::Permission')) addPermission(account, permission);
  for (const [id, { EventPattern, State, Targets }] of each('AWS::Events::Rule')) {
    account.state(eventRules).set(id, { pattern: EventPattern, state: State, targets: Targets });
  }

  const [
    [id, { TerminationPolicies = ['Default'], ServiceLinkedRoleARN = ROLE, LifecycleHookSpecificationList = [] }],
  ] = each('AWS::AutoScaling::AutoScalingGroup');
  Object.assign(account.group(), {
    tags: deployment.tagsOf(id),
    fields: { TerminationPolicies, ServiceLinkedRoleARN },
  });
  for (const hook of LifecycleHookSpecificationList) addHook(account, hook);
}

/** A policy function behind an alias, as AWS's guide sets it up. With `settings` it passes for the bundled one. */
export function wirePolicy(account: Account, settings?: PolicySettings, group = GROUP) {
  const Variables = { API_TOKEN: 'a-secret', ...(settings && { [SETTINGS_VARIABLE]: JSON.stringify(settings) }) };
  const fn = { versions: { $LATEST: {}, 7: { Environment: { Variables } } }, aliases: { live: '7' }, policies: {} };
  account.state(lambdaFunctions).set('policy', fn);
  addPermission(account, { FunctionName: POLICY_ARN, Principal: ROLE });
  Object.assign(account.group(group).fields, {
    TerminationPolicies: [POLICY_ARN, 'OldestInstance', 'Default'],
    ServiceLinkedRoleARN: ROLE,
  });
  return account.state(lambdaFunctions).get('policy')!;
}

export const minutes = (count: number, value: number) => Array<number>(count).fill(value);

/** The metrics of `wirePolicy`'s alias and of its group: a value a minute, newest first. The rest are of good calls. */
export function setCallMetrics(account: Account, series: Record<string, number[]>): void {
  const all = { Errors: minutes(60, 0), Throttles: minutes(60, 0), Duration: minutes(60, 180), ...series };
  const owners = ['AWS/Lambda FunctionName=policy Resource=policy:live', 'CdkScaleIn AutoScalingGroupName=workers'];
  account.state(cloudWatchState).values = ({ Metric: { Namespace, MetricName, Dimensions } }) => {
    const owner = [Namespace, ...Dimensions.map(({ Name, Value }: any) => `${Name}=${Value}`)].join(' ');
    return (owners.includes(owner) && all[MetricName as keyof typeof all]) || [];
  };
}

/** A terminate hook whose events reach a function through a rule on the group's name. */
export function wireHook(account: Account) {
  addHook(account, {
    LifecycleHookName: 'drain',
    LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
    HeartbeatTimeout: 300,
    DefaultResult: 'CONTINUE',
  });
  account.state(lambdaFunctions).set('drainer', { versions: { $LATEST: {} }, aliases: {}, policies: {} });
  addPermission(account, {
    FunctionName: 'drainer',
    Principal: 'events.amazonaws.com',
    SourceArn: ruleArn('on-drain'),
  });
  const pattern = {
    source: ['aws.autoscaling'],
    'detail-type': ['EC2 Instance-terminate Lifecycle Action'],
    detail: { AutoScalingGroupName: [GROUP] },
  };
  return account
    .state(eventRules)
    .set('on-drain', { pattern, targets: [{ Arn: functionArn('drainer') }] })
    .get('on-drain')!;
}
