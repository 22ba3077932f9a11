import { quoted } from '../scenario/parse';
import type { TraceEntry } from '../scenario/schema';
import { SECOND, UNITS } from '../time';
import type { Column, Header } from './header';
import {
  dateOrderOf,
  DATES_FROM,
  hasNoValue,
  isRoundedNumber,
  needsDateOrder,
  parseDate,
  parseNumber,
  parseWrittenLength,
  timeOfNumber,
  type DateOrder,
} from './values';

/** Why a row is no job. Each follows a count, as in "3 rows with no start". */
export type Skip = 'with no start' | 'with no end' | 'ending before the start' | 'for a step of a Slurm job';

export interface Job {
  readonly start: number;
  readonly duration: number;
  /** NaN where the file gives none. */
  readonly cpu: number;
}

/** A cell that cannot be read. The caller knows the line. */
export type RejectCell = (problem: string, fix: string) => never;

const SLURM_STEP = /^\d[\d_+]*\.(batch|extern|interactive|\d+)(\+\d+)?$/;
const SUM_ROW = /^(grand )?(totals?|sum)\b/i;

/** Turns the rows of one trace into jobs. */
export class RowReader {
  /** Whether its times are dates, or count from the start. The first time other than zero settles it. */
  public dated?: boolean;
  private dateOrder?: DateOrder;
  /** Columns that only sacct has. */
  private readonly slurm: { jobId?: Column; end?: Column };

  constructor(private readonly text: string, private readonly header: Header, private readonly entry: TraceEntry) {
    this.dateOrder = entry.dateOrder;
    const named = (pattern: RegExp) => header.all.find(({ name }) => pattern.test(name));
    this.slurm = { jobId: named(/^JobID(Raw)?$/), end: named(/^End$/) };
  }

  public read(row: readonly string[], reject: RejectCell): Job | Skip {
    const { read: { start, duration, end, cpu }, all, delimiter } = this.header;
    if (row.length > all.length && row.slice(all.length).some(Boolean)) {
      reject(
        `the row has ${row.length} fields, and the header ${all.length}`,
        `Put quotes around a value that holds a ${JSON.stringify(delimiter)}`,
      );
    }
    const cell = (column?: Column) => (column ? row[column.index]?.trim() ?? '' : '');
    const lacks = (column?: Column) => column !== undefined && hasNoValue(cell(column));
    if (SLURM_STEP.test(cell(this.slurm.jobId))) return 'for a step of a Slurm job';
    // Exports that are joined end to end repeat their header.
    if (lacks(start) || cell(start) === start?.name || SUM_ROW.test(cell(start))) return 'with no start';
    // Slurm gives a running job its time so far.
    if (lacks(duration) || lacks(end) || cell(this.slurm.end) === 'Unknown') return 'with no end';

    const at = (column: Column): RejectCell => (problem, fix) => (
      reject(`${column.name} is ${quoted(cell(column))}${problem}`, fix)
    );
    const from = start && this.time(cell(start), start, at(start));
    const to = end && this.time(cell(end), end, at(end));
    const length = duration ? this.length(cell(duration), duration, at(duration)) : to! - from!;
    if (length < 0) return 'ending before the start';
    const load = !cpu || lacks(cpu) ? NaN : this.percentage(cell(cpu), at(cpu));
    return { start: from ?? to! - length, duration: length, cpu: load };
  }

  /** A start or an end: milliseconds since the epoch if the trace is dated, else since its own zero. */
  public time(text: string, column: Column, reject: RejectCell): number {
    const number = parseNumber(text, this.header.delimiter);
    const time = Number.isNaN(number)
      ? this.writtenTime(text, reject)
      : timeOfNumber(number, this.entry.timeUnit ?? column.unit);
    if (Number.isNaN(time)) {
      reject('', 'Give a date and time such as 2025-01-06 09:30:00, a Unix time, or the time since the start');
    }
    const dated = time > DATES_FROM;
    if (dated && isRoundedNumber(text)) {
      reject(', which a spreadsheet has rounded', 'Use the file as it was exported, or save the column with all its digits');
    }
    if (time !== 0 && (this.dated ??= dated) !== dated) {
      reject('', `Give ${this.dated ? 'a date' : 'a time since the start'}, as the first row does, or set jobs.trace.timeUnit`);
    }
    return time;
  }

  private writtenTime(text: string, reject: RejectCell): number {
    if (needsDateOrder(text) && !(this.dateOrder ??= dateOrderOf(this.text))) {
      reject(', in which the day or the month could come first', 'Set jobs.trace.dateOrder to dmy or mdy');
    }
    const date = parseDate(text, this.dateOrder);
    return Number.isNaN(date) ? parseWrittenLength(text) : date;
  }

  private length(text: string, column: Column, reject: RejectCell): number {
    if (/^-\d/.test(text)) return -this.length(text.slice(1), column, reject);
    const unit = this.entry.durationUnit ?? column.unit;
    const number = parseNumber(text, this.header.delimiter);
    const length = Number.isNaN(number) ? parseWrittenLength(text) : Math.round(number * (unit ? UNITS[unit] : SECOND));
    if (Number.isFinite(length)) return length;
    return reject('', 'Give a number with no thousands separator, h:mm:ss, or a time with its unit, such as 15m');
  }

  private percentage(text: string, reject: RejectCell): number {
    const value = parseNumber(text.replace(/\s?%$/, ''), this.header.delimiter);
    return value <= 100 ? value : reject('', 'Give a percentage from 0 to 100');
  }
}
