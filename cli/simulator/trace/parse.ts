/** Jobs from a CSV file, as CI systems and schedulers export it and spreadsheets save it. */
import { CliError } from '../../errors';
import { counted } from '../../terminal';
import { LIMITS } from '../scenario/fields';
import { quoted } from '../scenario/parse';
import type { TraceEntry } from '../scenario/schema';
import { SECOND } from '../time';
import { forEachRow, tidyQuotes } from './csv';
import { findHeader, type Header } from './header';
import { RowReader, type RejectCell, type Skip } from './row-reader';
import { isSpreadsheetDate, parseNumber } from './values';

/** Its jobs are in the order of the file. */
export interface Trace {
  /** Milliseconds since the epoch if `dated`, else since the trace's own zero. */
  readonly start: number[];
  readonly duration: number[];
  /** NaN where the file gives none. */
  readonly cpu: number[];
  readonly dated: boolean;
  /** How many rows are no jobs, by the reason. */
  readonly skipped: Partial<Record<Skip, number>>;
  readonly header: Header;
  /** The cells of the first job. */
  readonly firstRow: readonly string[];
  /** Reads a time as if it were the start of a job in this trace. */
  readTime(text: string, reject: RejectCell): number;
}

export const describeSkipped = (skipped: Trace['skipped']) => (
  Object.entries(skipped).map(([reason, count]) => `${counted(count, 'row')} ${reason}`).join(', ')
);

function countLines(text: string, until = text.length): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < until; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Read as seconds, a spreadsheet's date numbers would crowd every job into a few minutes around noon. */
function checkForDateNumbers({ start, header, firstRow }: Trace, at: string): void {
  const column = header.read.start ?? header.read.end!;
  const first = parseNumber(firstRow[column.index].trim(), header.delimiter);
  if (column.unit || !isSpreadsheetDate(first) || start.some((time) => Math.abs(time / SECOND - first) > 400)) return;
  throw new CliError(
    `${at}: ${column.name} is ${quoted(firstRow[column.index])}, which looks like a spreadsheet's date number`,
    'Set jobs.trace.timeUnit to d if it is one, or to s if it is seconds',
  );
}

export function parseTrace(asSaved: string, fileName: string, entry: TraceEntry): Trace {
  const text = tidyQuotes(asSaved.replace(/\r\n?/g, '\n'));
  const header = findHeader(text, fileName, entry);
  const rows = text.slice(header.rowsFrom);
  if (countLines(rows, rows.length - 1) >= LIMITS.jobs) {
    throw new CliError(`${fileName} has more than ${counted(LIMITS.jobs, 'row')}, which is the limit`, 'Use a part of it');
  }

  const reader = new RowReader(rows, header, entry);
  const [start, duration, cpu]: number[][] = [[], [], []];
  const skipped: Trace['skipped'] = {};
  const skip = (reason: Skip) => void (skipped[reason] = (skipped[reason] ?? 0) + 1);
  const placeOf = (offset: number) => `${fileName}, line ${header.line + 1 + countLines(rows, offset)}`;
  let first: { cells: string[]; from: number } | undefined;
  forEachRow(rows, header.delimiter, (cells, from, broken) => {
    const reject: RejectCell = (problem, fix) => {
      throw new CliError(`${placeOf(from)}: ${problem}`, fix);
    };
    if (broken) reject('the quotes of this row do not pair up', 'Close the quoted value, and double any quote inside it');
    if (cells.every((cell) => cell.trim() === '')) return;
    const job = reader.read(cells, reject);
    if (typeof job === 'string') return skip(job);
    first ??= { cells, from };
    start.push(job.start);
    duration.push(job.duration);
    cpu.push(job.cpu);
  });
  if (!first) {
    const why = Object.keys(skipped).length > 0 ? `, only ${describeSkipped(skipped)}` : '';
    throw new CliError(
      `${fileName}, line ${header.line}: there are no jobs under the header${why}`,
      'Give a row for each finished job, or name other columns in jobs.trace.columns',
    );
  }

  const { dated = false } = reader;
  // Among dates, a zero stands for a job that never started.
  const neverStarted = dated ? start.filter((time) => time <= 0).length : 0;
  if (neverStarted > 0) skipped['with no start'] = (skipped['with no start'] ?? 0) + neverStarted;
  const kept = (values: number[]) => (neverStarted > 0 ? values.filter((_, row) => start[row] > 0) : values);
  const trace: Trace = {
    start: kept(start),
    duration: kept(duration),
    cpu: kept(cpu),
    dated,
    skipped,
    header,
    firstRow: first.cells,
    readTime: (time, reject) => reader.time(time, header.read.start ?? header.read.end!, reject),
  };
  if (!entry.timeUnit) checkForDateNumbers(trace, placeOf(first.from));
  return trace;
}
