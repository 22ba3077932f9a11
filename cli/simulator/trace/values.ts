/** The numbers, lengths of time and dates in a trace's cells. Each reader gives NaN for text that it cannot read. */
import { DAY, parseInstant, parseLength, SECOND, UNITS, type Unit } from '../time';

export type DateOrder = 'dmy' | 'mdy';

/** A later time is a date, and an earlier one counts from the start. No run is this long, and EC2 is younger. */
export const DATES_FROM = 3650 * DAY;
const YEAR_2100 = Date.UTC(2100, 0);
/** A spreadsheet keeps a date as the number of days since this one. */
const SPREADSHEET_EPOCH = Date.UTC(1899, 11, 30);

/** What exports write for no value. `#` begins a formula's error, and the year 1 is the GitHub CLI's. */
const NO_VALUE = /^(|-+|unknown|none|null|nan|n\/?a|#[a-z/0]+[!?]?|\\n|0001-01-01.*)$/i;
const NUMBER = /^(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i;
/** With a mark between its thousands, and perhaps more after the first of them. */
const GROUPED_NUMBER = /^[1-9]\d{0,2}([.,'\s])\d{3}((?:\1\d{3})*(?:(?!\1)[.,]\d+)?)$/;
/** A spreadsheet shows a long number with six digits, and saves no more than it shows. */
const ROUNDED_NUMBER = /^\d([.,]\d{1,5})?E\+\d\d$/;
/** `2:30:00`, or with days as Slurm (`1-02:30:00`) and Python (`1 day, 2:30:00`) write them. */
const CLOCK_TIME = /^(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d),?/;
const MONTH_NAMED = /^(?:(\d\d?)[- ]([a-z]{3})[a-z]*[- ]|([a-z]{3})[a-z]* (\d\d?),? )(\d{4}|\d\d)(?![\d:]),?/i;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

export const hasNoValue = (text: string) => NO_VALUE.test(text);
export const isRoundedNumber = (text: string) => ROUNDED_NUMBER.test(text);
export const isTimeOfDay = (text: string) => CLOCK_TIME.test(text);
export const isSpreadsheetDate = (days: number) => days > 40_000 && days < 55_000;

/** As `01/02/2025`. With dots the day always comes first. */
export const needsDateOrder = (text: string) => (YEAR_LAST.exec(text)?.[2] ?? '.') !== '.';

/** The order that a day past the 12th proves, anywhere in the file. */
export function dateOrderOf(text: string): DateOrder | undefined {
  const dayFirst = /(?<![\d/-])(1[3-9]|2\d|3[01])[-/]\d\d?[-/]\d{2,4},? \d\d?:/.test(text);
  const monthFirst = /(?<![\d/-])\d\d?[-/](1[3-9]|2\d|3[01])[-/]\d{2,4},? \d\d?:/.test(text);
  if (dayFirst === monthFirst) return undefined;
  return dayFirst ? 'dmy' : 'mdy';
}

/** One mark before three digits is ambiguous, unless it is the usual decimal mark: `,` among `;`, and else `.`. */
export function parseNumber(text: string, delimiter: string): number {
  const [, mark, more] = GROUPED_NUMBER.exec(text) ?? [];
  if (mark && (more || !'.,'.includes(mark))) return Number(text.replaceAll(mark, '').replace(',', '.'));
  if (mark === (delimiter === ';' ? '.' : ',')) return NaN;
  return NUMBER.test(text) ? Number(text.replace(',', '.')) : NaN;
}

/** A length that brings its own unit: `15m`, `0:15:00` or `1-02:00:00`. */
export function parseWrittenLength(text: string): number {
  const [, days = 0, hours, minutes, seconds] = CLOCK_TIME.exec(text) ?? [];
  return parseLength(seconds === undefined ? text : `${days}d${hours}h${minutes}m${seconds.replace(',', '.')}s`);
}

export function parseDate(text: string, order: DateOrder | undefined): number {
  const date = parseInstant(text);
  if (!Number.isNaN(date)) return date;
  const yearFirst = (year: string, month: string | number, day: string) => `${year.padStart(4, '20')}-${month}-${day}`;
  return parseInstant(text
    .replace(YEAR_LAST, (_, first, mark, second, year) => (
      mark === '.' || order === 'dmy' ? yearFirst(year, second, first) : yearFirst(year, first, second)
    ))
    .replace(MONTH_NAMED, (_, dayBefore, nameAfter, nameBefore, dayAfter, year) => (
      yearFirst(year, MONTHS.indexOf((nameAfter ?? nameBefore).toLowerCase()) + 1, dayBefore ?? dayAfter)
    )));
}

/** A start or an end that is a bare number. With no unit, its size tells seconds from a finer Unix time. */
export function timeOfNumber(value: number, unit: Unit | undefined): number {
  if (unit === 'd' && isSpreadsheetDate(value)) return SPREADSHEET_EPOCH + Math.round(value * DAY / SECOND) * SECOND;
  const scales = unit ? [UNITS[unit]] : [SECOND, 1, 1e-3, 1e-6];
  return Math.round(value * (scales.find((scale) => value * scale < YEAR_2100) ?? NaN));
}
