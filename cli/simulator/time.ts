/** Lengths of time. The simulator counts in milliseconds. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };
const PART = /(\d+(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?/gy;

/** Reads `90s`, `1h30m` or `7 days`. NaN for anything else, a bare number included, since its unit would be a guess. */
export function parseLength(text: string): number {
  const plain = text.trim().toLowerCase();
  if (plain === '0') return 0;
  const parts = [...plain.matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== plain) return NaN;
  return Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNITS[unit[0] as keyof typeof UNITS], 0));
}

/** To the second, in at most two units: `45s`, `12m 5s`, `3h 20m`, `7d`. */
export function formatLength(length: number): string {
  let rest = Math.round(length / SECOND) * SECOND;
  const parts = Object.entries(UNITS).map(([unit, size]) => {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    return amount > 0 ? `${amount}${unit}` : '';
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? '0s' : parts.slice(first, first + 2).join(' ').trim();
}

const DATE_TIME = /^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?$/i;

/** Reads a date and time that has the year first, as UTC unless it has an offset. NaN for anything else: `01/02/2025` has two meanings. */
export function parseInstant(text: string): number {
  const match = DATE_TIME.exec(text.trim());
  if (!match) return NaN;
  const [year, month, day, hour, minute, second] = match.slice(1, 7).map((part) => Number(part ?? 0));
  const date = new Date(Date.UTC(year, month - 1, day, hour, minute, second));
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day || minute > 59 || second > 59) return NaN;
  const [, sign = '+', hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(match[8] ?? '') ?? [];
  return date.getTime() + Math.round(Number(`0.${match[7] ?? 0}`) * SECOND) - Number(`${sign}1`) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
}
