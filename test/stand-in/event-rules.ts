/** EventBridge's calls that describe the rules of the default bus. */
import { ACCOUNT, REGION } from '../support/loopback';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, json } from './wire';

export interface EventRule {
  /** Absent for a schedule. */
  pattern?: object;
  state?: string;
  managedBy?: string;
  targets: Array<{ Arn: string; RoleArn?: string }>;
}

export const eventRules = () => new Map<string, EventRule>();

export const ruleArn = (name: string) => `arn:aws:events:${REGION}:${ACCOUNT}:rule/${name}`;

/** The part of EventBridge's pattern language that the tests use. */
function matches(pattern: any, value: any): boolean {
  if (!Array.isArray(pattern)) {
    return Object.entries<any>(pattern).every(([key, part]) =>
      key === '$or' ? part.some((one: any) => matches(one, value)) : matches(part, value?.[key]));
  }
  return pattern.some((test) => [value].flat().some((one) => {
    if (typeof test !== 'object') return test === one;
    if ('prefix' in test) return String(one).startsWith(test.prefix);
    if ('exists' in test) return test.exists === (one !== undefined);
    throw new AwsError('InvalidEventPatternException', `The stand-in cannot match ${JSON.stringify(test)}`);
  }));
}

export const eventRuleReads: Api = {
  service: 'events',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Rate exceeded'),
  rate: { burst: 50, perSecond: 50 },
  operations: {
    ListRules: ({ Limit = 100, NextToken }, { account }) => {
      if (Limit > 100) throw new AwsError('ValidationException', 'Value at \'limit\' must be less than or equal to 100');
      const { page, next } = pageOf([...account.state(eventRules)], NextToken, Limit);
      const Rules = page.map(([Name, { pattern, state = 'ENABLED', managedBy }]) => ({
        Name,
        Arn: ruleArn(Name),
        State: state,
        EventPattern: JSON.stringify(pattern),
        ManagedBy: managedBy,
        EventBusName: 'default',
      }));
      return { Rules, NextToken: next };
    },

    ListTargetsByRule: ({ Rule }, { account }) => {
      const rule = account.state(eventRules).get(Rule);
      if (!rule) throw new AwsError('ResourceNotFoundException', `Rule ${Rule} does not exist on EventBus default.`);
      return { Targets: rule.targets.map((target, n) => ({ Id: `Target${n}`, ...target })) };
    },

    TestEventPattern: ({ EventPattern, Event }) => {
      const event = JSON.parse(Event);
      const absent = ['id', 'account', 'source', 'time', 'region', 'resources', 'detail-type'].find(
        (field) => !(field in event),
      );
      if (absent) throw new AwsError('ValidationException', `Parameter Event is not valid: ${absent} is mandatory.`);
      return { Result: matches(JSON.parse(EventPattern), event) };
    },
  },
};
