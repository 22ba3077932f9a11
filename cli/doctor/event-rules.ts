/** The EventBridge rules that a hook's events reach. */
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { EventBridgeClient, ListRulesCommand, ListTargetsByRuleCommand, TestEventPatternCommand, type Rule } from '@aws-sdk/client-eventbridge';
import { TRANSITIONS } from '../../src/core/hook-settings';
import { parseFunctionArn, placeOf, shortName, type FunctionArn } from '../aws/arn';
import { isLaunch } from './hooks';
import { once } from './once';
import { covers, invokeStatements, matches } from './resource-policy';
import type { Subject } from './subject';

export interface Hearing {
  heard: boolean;
  /** Those that matching rules target. */
  readonly functions: FunctionArn[];
  /** Why rules that match do not deliver. */
  readonly obstacles: Array<{ readonly reason: string; readonly command?: string }>;
}

/** An audit rule that only stores events completes no hook. */
const STORES = ['logs', 'firehose'];
const ID = '00000000-0000-4000-8000-000000000000';

/** One for each way in or out of the group, since a rule may pick by `Origin` and `Destination`. */
function eventsOf(hook: LifecycleHook, { group, now }: Subject) {
  const inward = [['EC2', 'AutoScalingGroup'], ...(group.described.WarmPoolConfiguration ? [['WarmPool', 'AutoScalingGroup'], ['EC2', 'WarmPool']] : [])];
  const { LifecycleHookName, LifecycleTransition, NotificationMetadata } = hook;
  return inward.map((way) => (isLaunch(hook) ? way : way.toReversed())).map(([Origin, Destination]) => ({
    version: '0',
    id: ID,
    source: 'aws.autoscaling',
    'detail-type': TRANSITIONS[isLaunch(hook) ? 'launch' : 'terminate'].detailType,
    account: group.account,
    region: group.region,
    time: new Date(now).toISOString().replace(/\.\d+/, ''),
    resources: [group.arn],
    detail: {
      LifecycleActionToken: ID,
      AutoScalingGroupName: group.name,
      EC2InstanceId: 'i-00000000000000000',
      LifecycleHookName,
      LifecycleTransition,
      NotificationMetadata,
      Origin,
      Destination,
    },
  }));
}

/** False only where a list of plain values rules the event out. That spares a call for nearly every rule of a busy account. */
function mayMatch(pattern: unknown, value: unknown): boolean {
  if (Array.isArray(pattern)) return pattern.some((wanted) => typeof wanted !== 'string' || [value].flat().includes(wanted));
  return Object.entries(pattern ?? {}).every(([key, part]) => key.includes('.') || mayMatch(part, (value as Record<string, unknown> | undefined)?.[key]));
}

export class EventRules {
  private readonly client: EventBridgeClient;

  /** On the default bus, where Auto Scaling sends its events. */
  private readonly rules = once(async () => {
    const rules: Rule[] = [];
    let NextToken: string | undefined;
    do {
      const page = await this.client.send(new ListRulesCommand({ Limit: 100, NextToken }));
      rules.push(...(page.Rules ?? []).filter(({ EventPattern }) => EventPattern));
      NextToken = page.NextToken;
    } while (NextToken);
    return rules;
  });

  constructor(private readonly subject: Subject) {
    this.client = subject.session.client(EventBridgeClient, 'events');
  }

  public async hearing(hook: LifecycleHook): Promise<Hearing> {
    const events = eventsOf(hook, this.subject);
    const hearing: Hearing = { heard: false, functions: [], obstacles: [] };
    for (const rule of await this.rules()) {
      if (await this.matchesAny(rule, events)) await this.follow(rule, hearing);
    }
    return hearing;
  }

  private async matchesAny({ EventPattern }: Rule, events: readonly unknown[]): Promise<boolean> {
    const pattern = JSON.parse(EventPattern!);
    for (const event of events.filter((candidate) => mayMatch(pattern, candidate))) {
      if ((await this.client.send(new TestEventPatternCommand({ EventPattern, Event: JSON.stringify(event) }))).Result) return true;
    }
    return false;
  }

  private async follow(rule: Rule, hearing: Hearing): Promise<void> {
    const { Name, State, ManagedBy } = rule;
    const hinder = (reason: string, command?: string) => void hearing.obstacles.push({ reason: `the rule ${Name} ${reason}`, command });
    if (State === 'DISABLED') return hinder('is disabled', this.subject.session.command('aws', 'events', 'enable-rule', '--name', Name!));
    if (ManagedBy) return void (hearing.heard = true);

    const { Targets = [] } = await this.client.send(new ListTargetsByRuleCommand({ Rule: Name }));
    const acting = Targets.filter(({ Arn }) => !STORES.includes(placeOf(Arn!).service));
    if (acting.length === 0) return hinder(Targets.length > 0 ? 'only stores its events' : 'has no target');
    for (const { Arn, RoleArn = rule.RoleArn } of acting) {
      const fn = placeOf(Arn!).account === this.subject.group.account ? parseFunctionArn(Arn!) : undefined;
      if (fn) hearing.functions.push(fn);
      if (fn && !RoleArn && !await this.mayInvoke(rule, fn)) hinder(`has no permission to invoke ${shortName(fn)}`);
      else hearing.heard = true;
    }
  }

  private async mayInvoke(rule: Rule, fn: FunctionArn): Promise<boolean> {
    return (await invokeStatements(this.subject.lambda, fn.base, fn.qualifier)).some((statement) =>
      statement.allows && covers(statement, 'events.amazonaws.com') && statement.conditions
        .filter(({ operator, key }) => key.toLowerCase() === 'aws:sourcearn' && !operator.includes('Not'))
        .every(({ values }) => values.some((value) => matches(value, rule.Arn!))));
  }
}
