/** Jobs from a CSV file, as CI systems export it and spreadsheets save it. */
import { CsvError, parse } from 'csv-parse/sync';
import { CliError } from '../../errors';
import { DAY, parseInstant, parseLength, SECOND } from '../time';
import { LIMITS } from './fields';
import { quoted } from './parse';

/** In the order of the file. `cpu` is NaN where the file gives none. */
export interface Trace {
  /** Milliseconds since the epoch if `dated`, else since the start of the run. */
  readonly start: number[];
  readonly duration: number[];
  readonly cpu: number[];
  readonly dated: boolean;
}

/** Offsets past this are taken for Unix times. It is far beyond the longest run, and long before EC2. */
const UNIX_TIME_FROM = 3650 * DAY;
const YEAR_2100 = Date.UTC(2100, 0);

const COLUMNS = ['start', 'duration', 'end', 'cpu'];
const HEADER = /^(?:[^\r\n]*[,;\t|])?["' ]*start["' ]*(?:[,;\t|][^\r\n]*)?$/gim;
const HEADER_FIX = 'Name the columns in a header row: start, then duration or end, and cpu if you have it';

const CLOCK_TIME = /^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$/;
const TIME_FIX = 'Give seconds with no thousands separator, h:mm:ss, or a time with its unit, such as 15m';

/** A spreadsheet separates fields with `;` where its commas are decimal. The other mark, before three digits, may separate thousands. */
function parseNumber(text: string, delimiter: string): number {
  if ((delimiter === ';' ? /^[1-9]\d{0,2}\.\d{3}$/ : /^[1-9]\d{0,2},\d{3}$/).test(text)) return NaN;
  return /^(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text.replace(',', '.')) : NaN;
}

function parseTime(text: string, delimiter: string): number {
  const seconds = parseNumber(text, delimiter);
  if (!Number.isNaN(seconds)) return Math.round(seconds * SECOND);
  return parseLength(text.replace(CLOCK_TIME, '$1h$2m$3s'));
}

/** The header is the first line that names a `start` column and another of ours. What is above it is a title. */
function findHeader(text: string, fileName: string): { offset: number; line: number; delimiter: string } {
  const top = text.slice(0, 20_000);
  const match = [...top.matchAll(HEADER)].find(([line]) => /duration|end/i.test(line));
  if (!match) throw new CliError(`${fileName}, line 1: there is no header row with the columns start and duration`, HEADER_FIX);
  const [, before, after] = /([,;\t|])["' ]*start["' ]*(?:\1|$)|^["' ]*start["' ]*([,;\t|])/i.exec(match[0]) ?? [];
  return { offset: match.index, line: top.slice(0, match.index).split('\n').length, delimiter: before ?? after ?? ',' };
}

/** A spreadsheet's dates, unformatted, are days since 1900. As seconds they would crowd every job into a few minutes around noon. */
function looksLikeSerialDates(starts: readonly number[]): boolean {
  const first = starts[0] / SECOND;
  return first > 40_000 && first < 55_000 && starts.every((start) => Math.abs(start / SECOND - first) < 400);
}

export function parseTrace(anyLineEnds: string, fileName: string): Trace {
  const text = anyLineEnds.replace(/\r\n?/g, '\n');
  const { offset, line: headerLine, delimiter } = findHeader(text, fileName);
  let lines = 0;
  for (let at = offset; (at = text.indexOf('\n', at) + 1) > 0 && at < text.length;) {
    if (++lines > LIMITS.jobs) throw new CliError(`${fileName} has more than ${LIMITS.jobs.toLocaleString('en-US')} rows, which is the limit`, 'Use a shorter part of it');
  }

  const trace = { start: [] as number[], duration: [] as number[], cpu: [] as number[], dated: undefined as boolean | undefined };
  let header: string[] | undefined;
  let bareStart: { at: string; text: string } | undefined;
  const addRow = (row: string[], line: number) => {
    const at = `${fileName}, line ${headerLine + line - 1}`;
    if (!header) {
      header = row.map((name) => name.trim().toLowerCase());
      const twice = COLUMNS.find((name) => header!.indexOf(name) !== header!.lastIndexOf(name));
      if (twice) throw new CliError(`${at}: there are two ${twice} columns`, 'Rename one of them');
      if (header.includes('start') && (header.includes('duration') || header.includes('end'))) return;
      throw new CliError(`${at}: the header has no ${header.includes('start') ? 'duration or end' : 'start'} column`, HEADER_FIX);
    }
    if (row.length > header.length && row.slice(header.length).some(Boolean)) {
      throw new CliError(`${at}: the row has ${row.length} fields, and the header ${header.length}`, `Put quotes around a value that holds a ${JSON.stringify(delimiter)}`);
    }
    const cell = (name: string) => row[header!.indexOf(name)]?.trim() ?? '';
    const reject = (name: string, fix: string): never => {
      throw new CliError(`${at}: ${name} is ${cell(name) ? quoted(cell(name)) : 'empty'}`, fix);
    };
    const moment = (name: string) => {
      const date = parseInstant(cell(name));
      const time = Number.isNaN(date) ? parseTime(cell(name), delimiter) : date;
      if (!(time < YEAR_2100)) reject(name, 'Give a date and time with the year first, such as 2025-01-06 09:30:00, a Unix time in seconds, or seconds from the start with no thousands separator');
      const dated = time > UNIX_TIME_FROM;
      if ((trace.dated ??= dated) !== dated) reject(name, `Give ${trace.dated ? 'a date' : 'a time from the start'}, as the first row does`);
      return time;
    };

    const start = moment('start');
    const hasDuration = header.includes('duration');
    const duration = hasDuration ? parseTime(cell('duration'), delimiter) : moment('end') - start;
    if (duration < 0) reject('end', 'Give a time that is not before start');
    if (!Number.isFinite(duration)) reject('duration', TIME_FIX);
    const cpu = cell('cpu') === '' ? NaN : parseNumber(cell('cpu').replace(/\s?%$/, ''), delimiter);
    if (cell('cpu') !== '' && !(cpu <= 100)) reject('cpu', 'Give a percentage from 0 to 100');
    if (trace.start.length === 0 && parseNumber(cell('start'), delimiter) > 0) bareStart = { at, text: cell('start') };
    trace.start.push(start);
    trace.duration.push(duration);
    trace.cpu.push(cpu);
  };

  try {
    parse(text.slice(offset), {
      delimiter,
      record_delimiter: '\n',
      relax_column_count: true,
      relax_quotes: true,
      skip_records_with_empty_values: true,
      trim: true,
      on_record: (row: string[], { lines: line }) => void addRow(row, line),
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new CliError(`${fileName}, line ${headerLine + Number(error.lines) - 1}: the text up to here is not CSV (${error.message.split(':')[0].toLowerCase()})`, 'Check the quotes');
  }
  if (trace.start.length === 0) throw new CliError(`${fileName}, line ${headerLine}: there are no jobs under the header`, 'Add a row for each job');
  if (bareStart && looksLikeSerialDates(trace.start)) {
    throw new CliError(`${bareStart.at}: start is ${quoted(bareStart.text)}, which looks like a spreadsheet's date number`, 'Format the column as yyyy-mm-dd hh:mm:ss or, if these are seconds, put an s after the first');
  }
  return { ...trace, dated: trace.dated! };
}
