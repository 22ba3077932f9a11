/** Lengths of time and dates. The simulator counts in milliseconds. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const UNITS = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
export type Unit = keyof typeof UNITS;

const PART = /(\d+(?:\.\d+)?) ?(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?/gy;

/** Reads `90s`, `1h30m` or `7 days`. NaN for anything else, a bare number included: its unit would be a guess. */
export function parseLength(text: string): number {
  const plain = text.trim().toLowerCase();
  if (plain === '0') return 0;
  const parts = [...plain.matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== plain) return NaN;
  const sizeOf = (unit: string) => UNITS[(unit === 'ms' ? unit : unit[0]) as Unit];
  return Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * sizeOf(unit), 0));
}

/** In at most two units, and to the second unless it is under one: `8ms`, `45s`, `12m 5s`, `3h 20m`, `7d`. */
export function formatLength(length: number): string {
  if (length >= 1 && length < SECOND) return `${Math.floor(length)}ms`;
  let rest = Math.round(length / SECOND) * SECOND;
  const parts = (['d', 'h', 'm', 's'] as const).map((unit) => {
    const amount = Math.floor(rest / UNITS[unit]);
    rest -= amount * UNITS[unit];
    return amount > 0 ? `${amount}${unit}` : '';
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? '0s' : parts.slice(first, first + 2).join(' ').trim();
}

const DATE = /(\d{4})[-/.](\d\d?)[-/.](\d\d?)/;
const TIME = /(?:t|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s?([ap])m)?/;
const OFFSET = /\s?(?:z|([+-])(\d\d):?(\d\d)?)?\s?(?:utc|gmt)?/;
const DATE_TIME = new RegExp(`^${DATE.source}(?:${TIME.source})?${OFFSET.source}$`, 'i');

/** Reads a date and time that has the year first, as UTC unless it has an offset. NaN for anything else. */
export function parseInstant(text: string): number {
  const match = DATE_TIME.exec(text.trim());
  if (!match) return NaN;
  const [, year, month, day, hour = 0, minute = 0, second = 0, fraction = 0, half, sign, hours = 0, minutes = 0]
    = match;
  const hourOfDay = half ? +hour % 12 + (half.toLowerCase() === 'p' ? 12 : 0) : +hour;
  const date = new Date(Date.UTC(+year, +month - 1, +day, hourOfDay, +minute, +second));
  if (date.getUTCMonth() !== +month - 1 || date.getUTCDate() !== +day || +minute > 59 || +second > 59) return NaN;
  const offset = (sign === '-' ? -1 : 1) * (+hours * HOUR + +minutes * MINUTE);
  return date.getTime() + Math.round(Number(`0.${fraction}`) * SECOND) - offset;
}
