/** One entry of a scenario's `policies`. The names follow the constructs' props. */
import * as z from 'zod';
import { CAUSES } from '../../../src/core/request';
import { wallClock, WEEKDAYS } from '../../../src/core/window';
import { PREDEFINED_POLICIES } from '../model/predefined-policies';
import { HOUR, SECOND } from '../time';
import {
  dictionary,
  fields,
  flag,
  length,
  LIMITS,
  list,
  number,
  oneOf,
  orWord,
  path,
  scalar,
  text,
  whole,
} from './fields';

const signal = oneOf(['cpu', 'jobs', 'leases', 'idleTime', 'age', 'tag']);
const signalOptions = {
  key: text.optional(),
  period: length(SECOND, 24 * HOUR).optional(),
  ifMissing: number().optional(),
};

const timeOfDay = scalar('a time of day such as 09:00', (value) => {
  const [, hour, minute] = /^([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)$/.exec(value) ?? [];
  return hour === undefined ? undefined : Number(hour) * 60 + Number(minute);
});

const timeZone = scalar('an IANA time zone such as Europe/Berlin', (value) => {
  try {
    return wallClock(value).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
});

const window = fields({
  days: list(oneOf(WEEKDAYS), 1, 7).default(WEEKDAYS),
  start: timeOfDay,
  end: timeOfDay,
  timeZone: timeZone.default('UTC'),
});

const protection = fields({
  leased: flag.optional(),
  tagged: text.optional(),
  youngerThan: length().optional(),
  above: signal.optional(),
  below: signal.optional(),
  during: window.optional(),
  outside: window.optional(),
  limit: number().optional(),
  values: list(z.string({ error: 'some text' }), 1, 50).optional(),
  ...signalOptions,
  causes: list(oneOf(CAUSES), 1, CAUSES.length).optional(),
  maxAge: length(SECOND).optional(),
});

const preference = fields({ lowest: signal.optional(), highest: signal.optional(), ...signalOptions });

const step = fields({
  drainEcs: flag.optional(),
  drainKubernetes: flag.optional(),
  wait: length(SECOND, 48 * HOUR).optional(),
  awaitSignal: signal.optional(),
  runCommand: length().optional(),
  atMost: number().optional(),
  ...signalOptions,
});

const named = (word: string) => ({ [word]: 'true' });

const steps = list(orWord(step, named), 1, 20).optional();
const protections = list(orWord(protection, named), 0, 20).optional();

/** `true` stands for no settings, and `false` for no leases. */
const workLeases = orWord(fields({ stopCommand: length().optional(), stopSteps: steps }).optional(), (word) => {
  const { success, data: isOn } = flag.safeParse(word);
  return success ? (isOn ? {} : undefined) : word;
});

export const policySchema = fields({
  name: text,
  terminationPolicies: list(oneOf(PREDEFINED_POLICIES), 1, PREDEFINED_POLICIES.length).optional(),
  protectWhileBusy: flag.default(false),
  protect: protections,
  avoid: protections,
  prefer: list(preference, 0, 20).optional(),
  zoneBalance: oneOf(['BEST_EFFORT', 'STRICT']).optional(),
  maxTerminating: whole(1, LIMITS.capacity).optional(),
  workLeases: workLeases.optional(),
  drainHook: fields({
    timeout: length(30 * SECOND, 48 * HOUR).optional(),
    steps,
  }).optional(),
  cdk: orWord(
    fields({
      app: path,
      group: text.optional(),
      parameters: dictionary(z.string({ error: 'some text' })).default({}),
      signals: dictionary(oneOf(['cpu', 'jobs'])).default({}),
      stepTime: length().default(30 * SECOND),
      stopCommand: length().optional(),
    }),
    (app) => ({ app }),
  ).optional(),
});

export type PolicyEntry = z.output<typeof policySchema>;
export type CdkEntry = NonNullable<PolicyEntry['cdk']>;
export type ProtectionEntry = z.output<typeof protection>;
export type StepEntry = z.output<typeof step>;
export type SignalName = z.output<typeof signal>;
export type SignalOptions = Pick<ProtectionEntry, keyof typeof signalOptions>;
