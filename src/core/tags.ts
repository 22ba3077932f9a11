/** Reads instance tags as people type them. */
import type { Fact, HoldSettings, TagSettings } from './signal-settings';

export type Tags = ReadonlyArray<{ readonly key: string; readonly value: string }>;

const HOUR = 3_600_000;
const RELEASES = new Set(['false', 'no', 'off', '0']);
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/;
// Eight digits with no time could be a ticket number, so only the hyphenated form stands alone.
const DATE_TIME = /^(?=\d{4}-\d\d-|\d{8}t)(\d{4})-?(\d\d)-?(\d\d)(?:[t ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)? ?(z|[+-]\d\d(?::?\d\d)?)?)?$/;

const fold = (text: string) => text.trim().toLowerCase();

function valuesOf(tags: Tags, key: string): string[] {
  const wanted = fold(key);
  return tags.filter((tag) => fold(tag.key) === wanted).map((tag) => fold(tag.value));
}

/** When a date or date-time has passed everywhere that it could mean; NaN for any other text. */
function expiry(value: string): number {
  const match = DATE_TIME.exec(value);
  if (!match) return NaN;
  const [, year, month, day, hour, minute, second = '00', fraction = '0', zone] = match;
  const date = `${year}-${month}-${day}`;
  // Date.parse takes 30 February for a day in March.
  if (new Date(date).getUTCDate() !== Number(day)) return NaN;
  if (hour === undefined) return Date.parse(date) + (24 + 12) * HOUR;
  const offset = zone === 'z' ? 'Z' : (zone ?? '-12').replace(':', '').padEnd(5, '0').replace(/\d\d$/, ':$&');
  return Date.parse(`${date}T${hour}:${minute}:${second}.${fraction}${offset}`);
}

export function holdFact({ key, values }: HoldSettings, tags: Tags, now: number): Fact {
  const holds = (value: string) =>
    values ? values.some((wanted) => fold(wanted) === value) : !RELEASES.has(value) && !(expiry(value) <= now);
  return Number(valuesOf(tags, key).some(holds));
}

/** Keys that differ only in case and disagree give no value, not even `ifMissing`: either could be meant. */
export function tagFact({ key, ifMissing }: TagSettings, tags: Tags): Fact {
  const decimals = valuesOf(tags, key).filter((value) => DECIMAL.test(value));
  const numbers = new Set(decimals.map(Number).filter(Number.isFinite));
  if (numbers.size > 1) return 'missing';
  return [...numbers][0] ?? ifMissing ?? 'missing';
}
