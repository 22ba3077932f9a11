/** Finds a trace's header row, and works out which of its columns hold a job's times. */
import { CliError } from '../../errors';
import { someOf } from '../../terminal';
import { quoted } from '../scenario/parse';
import type { TraceEntry } from '../scenario/schema';
import type { Unit } from '../time';
import { forEachRow } from './csv';

/** What exports call each column, in lower case and without separators or a unit. Our own name comes first. */
const KNOWN_NAMES = {
  start: ['start', 'started', 'startedat', 'starttime', 'startdate', 'starttimestamp', 'runstartedat', 'begin'],
  duration: ['duration', 'runduration', 'jobduration', 'elapsed', 'elapsedtime', 'runtime'],
  end: ['end', 'ended', 'endedat', 'endtime', 'enddate', 'endtimestamp', 'completedat', 'finished', 'finishedat'],
  cpu: ['cpu'],
};
type Role = keyof typeof KNOWN_NAMES;
const ROLES = Object.keys(KNOWN_NAMES) as Role[];

const UNIT_WORDS: Array<[RegExp, Unit]> = [
  [/^(ms|msecs?|millis|milliseconds)$/, 'ms'],
  // "Raw" is Slurm's word for seconds.
  [/^(s|secs?|seconds|raw)$/, 's'],
  [/^(mins?|minutes)$/, 'm'],
  [/^(h|hrs?|hours)$/, 'h'],
  [/^(d|days)$/, 'd'],
];

const DELIMITERS = [',', ';', '\t', '|'];
/** How far down a title can push the header. */
const TOP_CHARACTERS = 20_000;

export interface Column {
  readonly index: number;
  /** As the file spells it. */
  readonly name: string;
  /** The name in lower case, without separators or a unit. */
  readonly key: string;
  /** The unit that the name gives, as in `duration_ms`. */
  readonly unit?: Unit;
}

export interface Header {
  readonly line: number;
  /** Where the row under it begins in the text. */
  readonly rowsFrom: number;
  readonly delimiter: string;
  readonly all: readonly Column[];
  /** The columns to read: exactly two of `start`, `duration` and `end`, and perhaps `cpu`. */
  readonly read: Partial<Record<Role, Column>>;
}

const fold = (name: string) => name.trim().toLowerCase();

function columnOf(name: string, index: number): Column {
  const words = name.replace(/([a-z])([A-Z])/g, '$1 $2').toLowerCase().match(/[\p{L}\d]+/gu) ?? [];
  const unitWord = words.length > 1 ? UNIT_WORDS.find(([pattern]) => pattern.test(words[words.length - 1])) : undefined;
  const key = (unitWord ? words.slice(0, -1) : words).filter((word) => word !== 'in' && word !== 'utc').join('');
  // Logs Insights gives its own @duration in milliseconds.
  return { index, name, key, unit: name === '@duration' ? 'ms' : unitWord?.[1] };
}

/** The columns that could have this role: the one that the scenario names, else ours, else those that exports use. */
function candidatesFor(role: Role, all: readonly Column[], { columns }: TraceEntry): Column[] {
  const named = all.filter(({ name }) => fold(name) === fold(columns[role] ?? role));
  if (columns[role] !== undefined) return named;
  const taken = Object.values(columns).map(fold);
  const found = named.length > 0 ? named : all.filter(({ key }) => KNOWN_NAMES[role].includes(key));
  return found.filter(({ name }) => !taken.includes(fold(name)));
}

/** Each of the top lines, split by each delimiter. */
function* possibleHeaders(text: string): Generator<Omit<Header, 'read'>> {
  for (let line = 1, from = 0; from < Math.min(text.length, TOP_CHARACTERS); line++) {
    const rowsFrom = text.indexOf('\n', from) + 1 || text.length;
    const content = text.slice(from, Math.min(rowsFrom, from + TOP_CHARACTERS));
    for (const delimiter of DELIMITERS.filter((character) => content.includes(character))) {
      const names: string[] = [];
      forEachRow(content.replace('\n', ''), delimiter, (cells) => names.push(...cells.map((name) => name.trim())));
      yield { line, rowsFrom, delimiter, all: names.map(columnOf) };
    }
    from = rowsFrom;
  }
}

/** Of a start, a duration and an end, two are enough. */
function rolesToRead(found: Record<Role, Column[]>, { columns, durationUnit }: TraceEntry): Role[] {
  if (found.start.length === 0 || (columns.duration && columns.end && !columns.start)) return ['duration', 'end'];
  const isOurs = found.duration.some(({ name }) => fold(name) === 'duration');
  const byDuration = found.end.length === 0 || columns.duration || (!columns.end && (isOurs || durationUnit));
  return ['start', byDuration ? 'duration' : 'end'];
}

/** The first line that names two of a job's times or, for an error's sake, the line that comes closest. */
function likeliestHeader(text: string, entry: TraceEntry) {
  let best: (Omit<Header, 'read'> & { found: Record<Role, Column[]>; times: number }) | undefined;
  for (const header of possibleHeaders(text)) {
    const [start, duration, end, cpu] = ROLES.map((role) => candidatesFor(role, header.all, entry));
    const times = [start, duration, end].filter(({ length }) => length > 0).length;
    // A row with a number or a date is a job.
    if (times < 2 && header.all.some(({ name }) => /^\d/.test(name))) continue;
    const isBetter = !best || (times - best.times || header.all.length - best.all.length) > 0;
    if (isBetter) best = { ...header, found: { start, duration, end, cpu }, times };
    if (times >= 2) break;
  }
  return best;
}

/** What is above the header is a title. */
export function findHeader(text: string, fileName: string, entry: TraceEntry): Header {
  const top = text.slice(0, TOP_CHARACTERS);
  if (/^\s*(\[\s*)?\{\s*"/.test(top)) {
    throw new CliError(`${fileName} is JSON, and a trace is CSV`, 'Export it as CSV, or convert it with the @csv of jq');
  }
  const best = likeliestHeader(text, entry);
  if (!best?.times && /^ *-{3,} +-{3,}/m.test(top)) {
    throw new CliError(`${fileName} has columns lined up with spaces`, 'Export it as CSV: sacct takes --parsable2');
  }
  if (!best) {
    throw new CliError(
      `${fileName}, line 1: there is no header row`,
      'Name the columns in a first row, with commas between them: start, then duration or end',
    );
  }

  const { found, times, ...header } = best;
  const at = `${fileName}, line ${header.line}`;
  const names = (columns: readonly Column[]) => someOf(columns.map(({ name }) => quoted(name)), 20);
  const absent = ROLES.find((role) => entry.columns[role] !== undefined && found[role].length === 0);
  if (absent) {
    throw new CliError(
      `${at}: there is no column ${quoted(entry.columns[absent]!)}`,
      `Set jobs.trace.columns.${absent} to one of ${names(header.all)}`,
    );
  }
  if (times < 2) {
    throw new CliError(
      `${at}: the columns are ${names(header.all)}, and it is not clear which give a job's times`,
      'Name two of start, duration and end in jobs.trace.columns, as in '
      + '"trace: { file: jobs.csv, columns: { start: NAME, duration: NAME } }"',
    );
  }
  if (entry.durationUnit && found.duration.length === 0) {
    throw new CliError(
      `${at}: jobs.trace.durationUnit is set, and no column is known to hold durations`,
      'Name the column in jobs.trace.columns.duration, or leave durationUnit out',
    );
  }
  const roles: Role[] = [...rolesToRead(found, entry), 'cpu'];
  const unclear = roles.find((role) => found[role].length > 1);
  if (unclear) {
    throw new CliError(
      `${at}: ${names(found[unclear])} could each be the ${unclear}`,
      `Name one in jobs.trace.columns.${unclear}, and rename it if they have the same name`,
    );
  }
  return { ...header, read: Object.fromEntries(roles.map((role) => [role, found[role][0]])) };
}
