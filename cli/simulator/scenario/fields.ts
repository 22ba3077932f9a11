/**
 * The kinds of value in a scenario.
 * The file is read with every scalar as text, so `010` or `no` in a tag stays as it was typed.
 */
import * as z from 'zod';
import { DAY, formatLength, parseInstant, parseLength } from '../time';

export const LIMITS = {
  scenarioMegabytes: 0.25,
  traceMegabytes: 200,
  templateMegabytes: 20,
  jobs: 2_000_000,
  capacity: 10_000,
  duration: 92 * DAY,
  policies: 8,
};

const figure = (value: number) => value.toLocaleString('en-US');

/** Text that `read` turns into a value. It gives undefined for text that is not what is `expected`. */
export function scalar<Value>(expected: string, read: (text: string) => Value | undefined) {
  return z.string({ error: expected }).transform((input, context) => {
    const value = read(input.trim());
    if (value === undefined) context.issues.push({ code: 'custom', input, message: expected });
    return value as Value;
  });
}

const within = (value: number, min: number, max: number) => (value >= min && value <= max ? value : undefined);
const decimal = (text: string) => (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN);

export const text = scalar('some text of at most 255 characters', (value) =>
  value.length > 0 && value.length <= 255 ? value : undefined);
export const path = scalar('a path', (value) => value.replaceAll('\\', '/') || undefined);
export const flag = z.stringbool({ error: 'true or false' });
export const instant = scalar('a date and time such as 2025-01-06T00:00:00Z', (value) =>
  within(parseInstant(value), 0, Infinity));

export const number = (min = -Number.MAX_VALUE) =>
  scalar(min === 0 ? 'a number, 0 or more' : 'a number', (value) => within(decimal(value), min, Number.MAX_VALUE));

export const whole = (min: number, max: number) => scalar(
  `a whole number from ${figure(min)} to ${figure(max)}`,
  // No decimal point: 1.000 is a thousand in much of the world.
  (value) => (/^\d+(_\d{3})*(\.0)?$/.test(value) ? within(Number(value.replaceAll('_', '')), min, max) : undefined),
);

export const percent = (min = 0) =>
  scalar(`a percentage from ${min} to 100`, (value) => within(decimal(value.replace(/ ?%$/, '')), min, 100));

export const length = (min = 0, max = 366 * DAY) => scalar(
  `a length of time with its unit, such as 90s, 15m, 1h30m or 7d, from ${formatLength(min)} to ${formatLength(max)}`,
  (value) => within(parseLength(value), min, max),
);

export function oneOf<const Word extends string>(words: readonly Word[]) {
  const fold = (word: string) => word.toLowerCase().replace(/[-_ ]/g, '');
  return scalar(`one of ${words.join(', ')}`, (value) => words.find((word) => fold(word) === fold(value)));
}

export function list<Item extends z.ZodType>(item: Item, min: number, max: number) {
  const error = min === max ? `a list of ${min} entries` : `a list of ${min} to ${max} entries`;
  return z.array(item, { error }).min(min, { error }).max(max, { error });
}

/** Named fields, and no others. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  const names = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? names : `a set of fields (${names})`),
  });
}

export const dictionary = <Value extends z.ZodType>(value: Value) =>
  z.record(z.string(), value, { error: 'a set of names with values' });

/** Lets one word stand for the fields that `expand` makes of it. */
export function orWord<Schema extends z.ZodType>(schema: Schema, expand: (word: string) => unknown) {
  return z.preprocess((input) => (typeof input === 'string' ? expand(input.trim()) : input), schema);
}

export type FieldPath = ReadonlyArray<PropertyKey>;

/** Stops with an error that names the file, and the line of this field. */
export type Reject = (field: FieldPath, problem: string, fix: string) => never;

/** The same, for the fields under `parent`. */
export function under(reject: Reject, ...parent: FieldPath): Reject {
  return (field, problem, fix) => reject([...parent, ...field], problem, fix);
}
