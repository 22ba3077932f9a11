/** Takes a scenario's jobs from its trace, and says what was read. */
import { isCliError } from '../../errors';
import { counted } from '../../terminal';
import { readText } from '../../text-file';
import type { Scenario } from '../model/scenario';
import { seededRandom } from '../random';
import { LIMITS, type Reject } from '../scenario/fields';
import { drawCpu } from '../scenario/generate-jobs';
import { quoted } from '../scenario/parse';
import { DEFAULT_START, type ScenarioFile, type TraceEntry } from '../scenario/schema';
import { spreadOf } from '../spread';
import { formatLength, HOUR, SECOND } from '../time';
import { describeSkipped, parseTrace, type Trace } from './parse';
import { isTimeOfDay, parseNumber } from './values';

/** Few fleets have a median job this long, and a job of 22 seconds in milliseconds reads as one. */
const SUSPICIOUSLY_LONG = 6 * HOUR;

/** Bare numbers are taken for seconds, and a time of day for the time since the start. Either can be a mistake. */
function likelyMistakes({ header, firstRow }: Trace, median: number, entry: TraceEntry): string[] {
  const { start, duration } = header.read;
  const remarks: string[] = [];
  if (duration && !duration.unit && !entry.durationUnit) {
    const isBare = parseNumber(firstRow[duration.index].trim(), header.delimiter) >= 0;
    const guess = (length: string, unit: string, setting: string) => remarks.push(
      `Durations were read as seconds, which makes the jobs very ${length}. `
      + `If they are ${unit}, set jobs.trace.durationUnit to ${setting}.`,
    );
    if (isBare && median >= SUSPICIOUSLY_LONG) guess('long', 'milliseconds', 'ms');
    if (isBare && median < SECOND) guess('short', 'a spreadsheet\'s days', 'd');
  }
  const date = header.all.find(({ key }) => key.includes('date'));
  if (start && date && isTimeOfDay(firstRow[start.index].trim())) {
    remarks.push(`${quoted(start.name)} has no dates, and ${quoted(date.name)} is not read. Join the two columns.`);
  }
  return remarks;
}

function notesOn(trace: Trace, span: number, entry: TraceEntry): string[] {
  const { median, p95 } = spreadOf(trace.duration);
  const otherNames = Object.entries(trace.header.read)
    .filter(([role, column]) => column && column.name.toLowerCase() !== role)
    .map(([role, { name }]) => `${role} is ${quoted(name)}`);
  return [
    `Read from the trace: ${counted(trace.start.length, 'job')} that start over ${formatLength(span)}, `
    + `with a median of ${formatLength(median)} and a 95th percentile of ${formatLength(p95)}.`,
    ...(otherNames.length > 0 ? [`Columns: ${otherNames.join(', ')}.`] : []),
    ...(Object.keys(trace.skipped).length > 0 ? [`Skipped: ${describeSkipped(trace.skipped)}.`] : []),
    ...likelyMistakes(trace, median, entry),
  ];
}

export async function traceJobs(
  file: ScenarioFile,
  tracePath: string,
  reject: Reject,
): Promise<Pick<Scenario, 'start' | 'arrivals' | 'notes'>> {
  const entry = file.jobs.trace!;
  const text = await readText(tracePath, LIMITS.traceMegabytes).catch((error) => {
    if (!isCliError(error)) throw error;
    return reject([], 'cannot be used', error.message);
  });
  const trace = parseTrace(text, tracePath, entry);
  const [first, last] = [Math.min, Math.max].map((pick) => trace.start.reduce((a, b) => pick(a, b)));
  const describe = (time: number) => (trace.dated ? new Date(time).toISOString() : formatLength(time));

  // `from` is in the trace's own time, and `start` is the same moment on the run's clock.
  const from = entry.from === undefined
    ? (trace.dated ? file.start ?? first : 0)
    : trace.readTime(entry.from, (problem, fix) => reject(['from'], `is ${quoted(entry.from!)}${problem}`, fix));
  const start = file.start ?? (trace.dated ? from : DEFAULT_START);
  const rows = [...trace.start.keys()]
    .filter((row) => trace.start[row] >= from && trace.start[row] < from + file.duration)
    .sort((a, b) => trace.start[a] - trace.start[b] || trace.duration[a] - trace.duration[b]);
  const run = `the ${formatLength(file.duration)} from ${describe(from)}`;
  if (rows.length === 0) {
    reject([], `has no job that starts in ${run}`, `Set jobs.trace.from between ${describe(first)} and ${describe(last)}`);
  }

  const notes = notesOn(trace, last - first, entry);
  if (rows.length < trace.start.length) {
    notes.push(`Left out: ${counted(trace.start.length - rows.length, 'job')} outside ${run}. `
      + 'Change duration or jobs.trace.from to run others.');
  }
  const random = seededRandom(file.seed, 'arrivals');
  const column = (value: (row: number) => number) => new Float64Array(rows).map(value);
  const arrivals = {
    arrival: column((row) => start + trace.start[row] - from),
    duration: column((row) => trace.duration[row]),
    cpu: column((row) => (Number.isNaN(trace.cpu[row]) ? drawCpu(file.jobs, random) : trace.cpu[row])),
  };
  return { start, arrivals, notes };
}
