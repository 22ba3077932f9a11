/** The EventBridge rules that a hook's events reach. */
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import {
  EventBridgeClient,
  ListRulesCommand,
  ListTargetsByRuleCommand,
  TestEventPatternCommand,
  type Rule,
} from '@aws-sdk/client-eventbridge';
import { TRANSITIONS, type DispatchSettings } from '../../src/core/hook-settings';
import { unawaited } from '../../src/core/promises';
import { parseFunctionArn, placeOf, shortName, type FunctionArn } from '../aws/arn';
import { logGroupOf, readFunction } from '../aws/policy-function';
import { deployedSettings } from '../deployed-settings';
import { isCliError } from '../errors';
import { once } from '../once';
import { mayBeOurs, transitionOfHook } from './hooks';
import { covers, invokeStatements, matches } from './resource-policy';
import type { Subject } from './subject';

/** The function that starts the steps of one of this library's hooks. */
export interface Dispatcher extends DispatchSettings {
  readonly logGroup: string;
}

export interface Listeners {
  /** Some rule delivers the hook's events to a target that could complete it. */
  heard: boolean;
  dispatcher?: Dispatcher;
  /** Why rules that match do not deliver. `isBroken` is false for a rule that was never meant to complete a hook. */
  readonly obstacles: Array<{ readonly reason: string; readonly isBroken: boolean; readonly command?: string }>;
}

/** An audit rule that only stores events completes no hook. */
const STORES = ['logs', 'firehose'];
const ID = '00000000-0000-4000-8000-000000000000';

/** One for each way in or out of the group, since a rule may pick by `Origin` and `Destination`. */
function eventsOf(hook: LifecycleHook, { group, now }: Subject) {
  const inward = [['EC2', 'AutoScalingGroup']];
  if (group.described.WarmPoolConfiguration) inward.push(['WarmPool', 'AutoScalingGroup'], ['EC2', 'WarmPool']);
  const { LifecycleHookName, LifecycleTransition, NotificationMetadata } = hook;
  const transition = transitionOfHook(hook);
  return inward.map((way) => (transition === 'launch' ? way : way.toReversed())).map(([Origin, Destination]) => ({
    version: '0',
    id: ID,
    source: 'aws.autoscaling',
    'detail-type': TRANSITIONS[transition].detailType,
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

/** False only where a list of plain values rules the event out. That spares a call for nearly every rule. */
function mayMatch(pattern: unknown, value: unknown): boolean {
  const mayEqual = (wanted: unknown) => typeof wanted !== 'string' || [value].flat().includes(wanted);
  if (Array.isArray(pattern)) return pattern.some(mayEqual);
  return Object.entries(pattern ?? {}).every(([key, part]) => {
    if (key === '$or') return part.some((branch: unknown) => mayMatch(branch, value));
    return key.includes('.') || mayMatch(part, (value as Record<string, unknown> | undefined)?.[key]);
  });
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

  private readonly byHook = new Map<LifecycleHook, Promise<Listeners>>();

  constructor(private readonly subject: Subject) {
    this.client = subject.session.client(EventBridgeClient, 'events');
  }

  /** Saves a round trip for a caller that has yet to learn the hooks. A failure shows when the rules are needed. */
  public readAhead(): void {
    void unawaited(this.rules());
  }

  public listenersOf(hook: LifecycleHook): Promise<Listeners> {
    return this.byHook.getOrInsertComputed(hook, () => this.findListeners(hook));
  }

  private async findListeners(hook: LifecycleHook): Promise<Listeners> {
    const events = eventsOf(hook, this.subject);
    const listeners: Listeners = { heard: false, obstacles: [] };
    for (const rule of await this.rules()) {
      if (await this.matchesAny(rule, events)) await this.follow(rule, hook, listeners);
    }
    return listeners;
  }

  private async matchesAny({ EventPattern }: Rule, events: readonly unknown[]): Promise<boolean> {
    const pattern = JSON.parse(EventPattern!);
    for (const event of events.filter((candidate) => mayMatch(pattern, candidate))) {
      const command = new TestEventPatternCommand({ EventPattern, Event: JSON.stringify(event) });
      if ((await this.client.send(command)).Result) return true;
    }
    return false;
  }

  private async follow(rule: Rule, hook: LifecycleHook, listeners: Listeners): Promise<void> {
    const { Name, State, ManagedBy } = rule;
    const hinder = (reason: string, isBroken: boolean, command?: string) =>
      void listeners.obstacles.push({ reason: `the rule ${Name} ${reason}`, isBroken, command });
    if (ManagedBy && State !== 'DISABLED') return void (listeners.heard = true);

    const { Targets = [] } = await this.client.send(new ListTargetsByRuleCommand({ Rule: Name }));
    const acting = Targets.filter(({ Arn }) => !STORES.includes(placeOf(Arn!).service));
    if (Targets.length === 0) return hinder('has no target', true);
    if (acting.length === 0) return hinder('only stores its events', false);

    for (const { Arn, RoleArn = rule.RoleArn } of acting) {
      const fn = placeOf(Arn!).account === this.subject.group.account ? parseFunctionArn(Arn!) : undefined;
      const isPermitted = !fn || Boolean(RoleArn) || unawaited(this.mayInvoke(rule, fn));
      const dispatcher = fn && await this.asDispatcher(fn, hook);
      // The drain hook of a WorkLeases hears of launches too, and completes none.
      if (dispatcher && dispatcher.hookName !== hook.LifecycleHookName) continue;
      listeners.dispatcher ??= dispatcher;
      if (State === 'DISABLED') {
        hinder('is disabled', true, this.subject.session.command('aws', 'events', 'enable-rule', '--name', Name!));
      } else if (fn && !await isPermitted) {
        hinder(`has no permission to invoke ${shortName(fn)}`, true);
      } else {
        listeners.heard = true;
      }
    }
  }

  private async asDispatcher(fn: FunctionArn, hook: LifecycleHook): Promise<Dispatcher | undefined> {
    try {
      const configuration = await readFunction(this.subject.lambda, fn);
      const settings = configuration && deployedSettings<DispatchSettings>(configuration);
      return settings?.hookName ? { ...settings, logGroup: logGroupOf(configuration!) } : undefined;
    } catch (error) {
      // The docs advise users to allow this read on the library's functions alone.
      if (isCliError(error) && !mayBeOurs(hook)) return undefined;
      throw error;
    }
  }

  private async mayInvoke(rule: Rule, fn: FunctionArn): Promise<boolean> {
    return (await invokeStatements(this.subject.lambda, fn.base, fn.qualifier)).some((statement) =>
      statement.allows && covers(statement, 'events.amazonaws.com') && statement.conditions
        .filter(({ operator, key }) => key.toLowerCase() === 'aws:sourcearn' && !operator.includes('Not'))
        .every(({ values }) => values.some((value) => matches(value, rule.Arn!))));
  }
}
