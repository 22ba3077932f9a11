/** The scenario file. A later release must still read every version that an earlier one did. */
import * as z from 'zod';
import { ON_DEMAND, SPOT } from '../../../src/core/request';
import { DAY, HOUR, MINUTE, SECOND, UNITS, type Unit } from '../time';
import {
  dictionary,
  fields,
  flag,
  instant,
  length,
  LIMITS,
  list,
  number,
  oneOf,
  orWord,
  path,
  percent,
  scalar,
  text,
  whole,
} from './fields';
import { policySchema } from './policy-schema';

/** A Monday, at midnight UTC. */
export const DEFAULT_START = Date.UTC(2025, 0, 6);

const capacity = whole(0, LIMITS.capacity);
const typeNames = list(text, 1, 40);

const instances = fields({
  count: whole(1, LIMITS.capacity).default(1),
  zone: text.optional(),
  instanceType: text.optional(),
  purchaseOption: oneOf(['on-demand', 'spot']).transform((option) => (option === 'spot' ? SPOT : ON_DEMAND)).optional(),
  age: length().optional(),
  tags: dictionary(z.string({ error: 'some text' })).default({}),
  protectedFromScaleIn: flag.default(false),
});

const group = fields({
  zones: list(text, 1, 12).default(['a', 'b', 'c']),
  minCapacity: capacity.default(0),
  maxCapacity: whole(1, LIMITS.capacity),
  desiredCapacity: capacity.optional(),
  instanceTypes: list(
    orWord(fields({ name: text, weight: whole(1, 999).optional() }), (name) => ({ name })),
    1,
    40,
  ).default([{ name: 'default' }]),
  onDemandBaseCapacity: capacity.default(0),
  onDemandPercentageAboveBaseCapacity: percent().default(100),
  spotInstancePools: whole(1, 20).default(2),
  launchFrom: oneOf(['template', 'configuration']).default('template'),
  maxInstanceLifetime: length(DAY, 365 * DAY).optional(),
  launchTime: length(SECOND, 2 * HOUR).default(2 * MINUTE),
  terminationDelay: length(0, HOUR).default(10 * SECOND),
  metricDelay: length(0, HOUR).default(MINUTE),
  instances: list(instances, 0, 1000).default([]),
});

const scaling = fields({
  targetUtilization: percent(1),
  every: length(10 * SECOND, DAY).default(MINUTE),
  scaleInAfter: length(0, DAY).default(15 * MINUTE),
});

const unit = oneOf(Object.keys(UNITS) as Unit[]);
const column = text.optional();

const trace = fields({
  file: path,
  columns: fields({ start: column, duration: column, end: column, cpu: column }).default({}),
  durationUnit: unit.optional(),
  timeUnit: unit.optional(),
  dateOrder: oneOf(['dmy', 'mdy']).optional(),
  from: text.optional(),
});

const jobs = fields({
  count: whole(0, LIMITS.jobs).optional(),
  duration: orWord(
    fields({ median: length(SECOND), p95: length(SECOND).optional(), max: length(SECOND).optional() }),
    (median) => ({ median }),
  ).optional(),
  byHour: list(number(0), 24, 24).optional(),
  byWeekday: list(number(0), 7, 7).optional(),
  trace: orWord(trace, (file) => ({ file })).optional(),
  cpu: orWord(fields({ min: percent(), max: percent() }), (value) => ({ min: value, max: value })).default({
    min: 100,
    max: 100,
  }),
  perInstance: whole(1, 1000).default(1),
  placement: oneOf(['random', 'spread', 'pack']).default('random'),
  retry: flag.default(true),
});

const event = fields({
  at: length(),
  minCapacity: capacity.optional(),
  maxCapacity: capacity.optional(),
  desiredCapacity: capacity.optional(),
  launchFrom: oneOf(['newVersion', 'newTemplate', 'newConfiguration']).optional(),
  instanceRefresh: orWord(fields({ minHealthyPercentage: percent().default(90) }), (word) =>
    word === '' || word === 'true' ? {} : word).optional(),
  onDemandOrder: typeNames.optional(),
  spotOrder: typeNames.optional(),
  closeZone: text.optional(),
  openZone: text.optional(),
});

export const scenarioSchema = fields({
  version: scalar('1, the only version that this release of cdk-scale-in reads', (value) => (Number(value) === 1 ? 1 : undefined)),
  name: text.default('Scenario'),
  duration: length(MINUTE, LIMITS.duration),
  start: instant.optional(),
  seed: whole(0, 2 ** 31 - 1).default(1),
  group,
  scaling: scaling.optional(),
  jobs,
  events: list(event, 0, 2000).default([]),
  policies: list(orWord(policySchema, (name) => ({ name, terminationPolicies: [name] })), 1, LIMITS.policies),
});

export type ScenarioFile = z.output<typeof scenarioSchema>;
export type GroupEntry = ScenarioFile['group'];
export type JobsEntry = ScenarioFile['jobs'];
export type TraceEntry = z.output<typeof trace>;
export type EventEntry = ScenarioFile['events'][number];
