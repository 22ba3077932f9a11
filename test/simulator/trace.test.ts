import * as fc from 'fast-check';
import { isCliError } from '../../cli/errors';
import { parseTrace } from '../../cli/simulator/trace/parse';
import { load, save } from './harness';

const NINE = Date.UTC(2025, 0, 6, 9);
const CLEAN = 'start,duration,cpu\n2025-01-06 09:00:00,1250.5,35.5\n2025-01-06 09:05:30,600,80\n';
const JOBS = { start: [NINE, NINE + 330_000], duration: [1_250_500, 600_000], cpu: [35.5, 80], dated: true };

const parse = (text: string, settings = {}) => parseTrace(text, 'jobs.csv', { file: '', columns: {}, ...settings });
const lines = (...rows: string[]) => rows.join('\n');

function withTrace(text: string | Buffer, settings = {}, fields = {}) {
  return load({ duration: '2d', jobs: { trace: { file: save('jobs.csv', text), ...settings }, cpu: 42 }, ...fields });
}

test.each([
  ['as it is', CLEAN],
  ['with Windows line ends, and empty rows', CLEAN.replaceAll('\n', '\r\n,,\r\n\r\n')],
  ['with semicolons and decimal commas', CLEAN.replaceAll(',', ';').replaceAll('.', ',')],
  ['with commas between thousands', CLEAN.replace('1250.5', '"1,250.5"')],
  ['with points between thousands', CLEAN.replaceAll(',', ';').replace('1250.5', '1.250,5')],
  ['with spaces between thousands', CLEAN.replace('1250.5', '1\u00a0250.5')],
  ['with formulas that had no end to work on', `${CLEAN}2025-01-06 10:00,#VALUE!,\n2025-01-06 10:00,-45663.4,`],
  ['with tabs', CLEAN.replaceAll(',', '\t')],
  ['with a title and a separator hint', `sep=,\nJobs, from start to end\n\n${CLEAN}`],
  ['with every field quoted', CLEAN.replace(/[^,\n]+/g, '"$&"')],
  ['with spaces before its quotes', CLEAN.replace(/[^,\n]+/g, ' "$&"')],
  ['with a row of totals', `${CLEAN}Total,1850.5,\n`],
  ['with its header repeated', CLEAN.replace('\n2025-01-06 09:05', '\nstart,duration,cpu$&')],
  [
    'with other columns, in another order and case',
    lines('Name, CPU ,Duration,START', '"a, ""b""\nc",35.5%,1250.5,2025-01-06 09:00:00', 'd,80 %,600,2025/1/6 9:05:30'),
  ],
  [
    'with offsets, and durations as a clock shows them',
    lines('start,duration,cpu', '2025-01-06T10:00:00+01:00,0:20:50.5,35.5', '2025-01-06T04:05:30.000-0500,10m,80'),
  ],
  [
    'with Unix times, and ends',
    lines(
      'start,end,cpu',
      `${NINE / 1000},${NINE / 1000 + 1250.5},35.5`,
      `${NINE / 1000 + 330},2025-01-06T09:15:30Z,80`,
    ),
  ],
  [
    'with finer Unix times, and a zero for a job that never started',
    lines('start,duration,cpu', '0,0,', `${NINE},1250.5,35.5`, `${NINE + 330_000}000000,600,80`),
  ],
  [
    'with months by name',
    lines('start,duration,cpu', '06-Jan-25 09:00,1250.5,35.5', '"Jan 6, 2025 9:05:30 AM",600,80'),
  ],
])('a trace reads the same %s', (_, text) => {
  expect(parse(text)).toMatchObject(JOBS);
});

describe('an export', () => {
  const TWO_JOBS = 'start,duration\n2025-01-06 09:00:00,1350\n2025-01-06 15:00:00,93600';
  const [THREE, DONE] = [NINE + 6 * 3_600_000, NINE + 32 * 3_600_000];

  const GITHUB_JOBS = lines(
    '"id","name","conclusion","created_at","started_at","completed_at"',
    '71,"lint, test","success","2025-01-06T08:59:51Z","2025-01-06T09:00:00Z","2025-01-06T09:22:30Z"',
    '72,"deploy","skipped","2025-01-06T09:22:31Z","2025-01-06T09:22:31Z","2025-01-06T09:22:30Z"',
    '73,"soak","failure","2025-01-06T14:59:00Z","2025-01-06T15:00:00Z","2025-01-07T17:00:00Z"',
    '74,"build",,"2025-01-07T17:59:00Z","2025-01-07T18:00:00Z",',
  );
  const GITHUB_CLI = lines(
    'name\tstartedAt\tcompletedAt',
    'build\t2025-01-07T18:00:00Z\t0001-01-01T00:00:00Z',
    'soak\t2025-01-06T15:00:00Z\t2025-01-07T17:00:00Z',
    'lint\t2025-01-06T09:00:00Z\t2025-01-06T09:22:30Z',
  );
  const GITHUB_TIMING = 'run_started_at,run_duration_ms\n2025-01-06T09:00:00Z,1350000\n2025-01-06T15:00:00Z,93600000';
  const SACCT = lines(
    'JobID|JobName|Submit|Start|End|Elapsed|State|',
    '501|align|2025-01-06T08:40:00|2025-01-06T09:00:00|2025-01-06T09:22:30|00:22:30|COMPLETED|',
    '501.batch|batch|2025-01-06T09:00:00|2025-01-06T09:00:00|2025-01-06T09:22:30|00:22:30|COMPLETED|',
    '502_3|fold, 5"|2025-01-06T14:00:00|2025-01-06T15:00:00|2025-01-07T17:00:00|1-02:00:00|TIMEOUT|',
    '502_3.0|fold|2025-01-06T15:00:01|2025-01-06T15:00:01|2025-01-07T17:00:00|1-01:59:59|CANCELLED|',
    '503|run|2025-01-07T18:00:00|2025-01-07T18:00:00|Unknown|00:03:10|RUNNING|',
    '504|wait|2025-01-07T18:01:00|Unknown|Unknown|00:00:00|PENDING|',
    '505|drop|2025-01-07T18:01:00|None|2025-01-07T18:02:00|00:00:00|CANCELLED by 1000|',
  );
  const INSIGHTS_STATS = lines('job,started,ended', `a,1.736154E12,${NINE + 1_350_000}`, `b,${THREE},${DONE}`);
  const INSIGHTS_LINES = '@timestamp,@duration\n2025-01-07 17:00:00.000,93600000\n2025-01-06 09:22:30.000,1350000.00';
  const GERMAN_SHEET = Buffer.from(
    lines(
      'Aufträge im Januar;;',
      ';;',
      'Auftrag;Start;Dauer',
      'Prüfung;06.01.2025 09:00;0,015625',
      'Übung;06.01.2025 15:00;1,0833333333',
    ).replaceAll('\n', '\r\n'),
    'latin1',
  );
  const US_SHEET = 'Start Time,Duration (min)\n1/6/25 9:00 AM,22.5\n1/6/25 3:00 PM,1560\n';
  const RAW_SHEET = 'Start,End\n45663.375,45663.390625\n45663.625,45664.708333\n';

  test.each<any[]>([
    ['of GitHub\'s jobs', GITHUB_JOBS],
    ['of the GitHub CLI', GITHUB_CLI],
    ['of GitHub\'s run times', GITHUB_TIMING],
    ['of sacct', SACCT],
    ['of sacct, by its elapsed times', SACCT, { columns: { duration: 'elapsed' } }],
    ['of Logs Insights, by stats', INSIGHTS_STATS],
    ['of a spreadsheet, with a day past the 12th', `${US_SHEET}1/13/25 9:00 AM,`],
    ['of a spreadsheet, as "Unicode text"', Buffer.from(`\ufeff${TWO_JOBS.replaceAll(',', '\t')}`, 'utf16le')],
  ])('%s gives the jobs of the clean file', async (_, text, settings = {}) => {
    expect((await withTrace(text, settings)).arrivals).toEqual((await withTrace(TWO_JOBS)).arrivals);
  });

  test.each<[string, string | Buffer, RegExp, object]>([
    [
      'of Logs Insights, by log lines',
      INSIGHTS_LINES,
      /"@timestamp", "@duration".* jobs.trace.columns/,
      { columns: { end: '@timestamp' } },
    ],
    [
      'of a German spreadsheet',
      GERMAN_SHEET,
      /line 3: .*"Dauer".* jobs.trace.columns/,
      { columns: { duration: 'Dauer' }, durationUnit: 'd' },
    ],
    [
      'of an American spreadsheet',
      US_SHEET,
      /line 2: Start Time is "1\/6\/25 9:00 AM".* jobs.trace.dateOrder/,
      { dateOrder: 'mdy' },
    ],
    [
      'of a spreadsheet with no formats',
      RAW_SHEET,
      /line 2: .* date number. Set jobs.trace.timeUnit to d/,
      { timeUnit: 'd' },
    ],
  ])('%s names the setting with which it gives those jobs', async (_, text, message, settings) => {
    await expect(withTrace(text)).rejects.toThrow(message);
    expect((await withTrace(text, settings)).arrivals).toEqual((await withTrace(TWO_JOBS)).arrivals);
  });

  test('is summed up, with the rows that were skipped', async () => {
    expect((await withTrace(SACCT)).notes).toEqual([
      'Read from the trace: 2 jobs that start over 6h, with a median of 22m 30s and a 95th percentile of 1d 2h.',
      'Skipped: 2 rows for a step of a Slurm job, 1 row with no end, 2 rows with no start.',
    ]);
    expect((await withTrace(GITHUB_JOBS)).notes.slice(1)).toEqual([
      'Columns: start is "started_at", end is "completed_at".',
      'Skipped: 1 row ending before the start, 1 row with no end.',
    ]);
  });
});

test.each([
  ['start,duration\n0,720000', /median of 8d 8h.*If they are milliseconds, set jobs.trace.durationUnit to ms/],
  ['start,duration\n0,0.0083', /median of 8ms.*If they are a spreadsheet's days, set jobs.trace.durationUnit to d/],
  ['date,start,duration\n2025-01-06,09:00:00,60', /"start" has no dates, and "date" is not read/],
])('%j is read with a remark on the likely mistake', async (text, remark) => {
  expect((await withTrace(text)).notes.join(' ')).toMatch(remark);
});

test.each([
  ['start,duration\n0,720', {}],
  ['start,duration\n0,8-00:00:00', {}],
  ['start,duration\n0,720000', { durationUnit: 's' }],
])('%j with %j gets no such remark', async (text, settings) => {
  expect((await withTrace(text, settings)).notes).toHaveLength(1);
});

test('columns with our own names come after those that the scenario names, and before an export\'s', () => {
  const text = 'started_at,start,runtime,end,elapsed\n1,5,nodejs,65,2';
  expect(parse(text)).toMatchObject({ start: [5000], duration: [60_000] });
  expect(parse('start,duration,end\n5,60,')).toMatchObject({ duration: [60_000] });
  expect(parse(text, { columns: { end: 'end', duration: 'elapsed' } })).toMatchObject({ start: [63_000] });
});

test.each<any[]>([
  ['', ', line 1: there is no header row'],
  ['0,600\n5,600', ', line 1: there is no header row'],
  ['[\n  { "start": 0, "duration": 5 }\n]', ' is JSON, and a trace is CSV'],
  ['JobID   Start   Elapsed\n----- ------- -------\n1 0 5', ' has columns lined up with spaces'],
  ['start,end\n0,5', ', line 1: jobs.trace.durationUnit is set, and no column', { durationUnit: 'ms' }],
  ['Jobs, January\nid,when,took\nstarted,0,600', ', line 2: the columns are "id", "when", "took", and it is not clear'],
  ['start,took\n0,6', ', line 1: there is no column "tok". Set jobs.trace.columns.duration to one of "start", "took"', { columns: { duration: 'tok' } }],
  ['start,duration,Duration\n0,1,2', ', line 1: "duration", "Duration" could each be the duration'],
  ['Start Date,Start Time,duration\n2025-01-06,9:00:00,2', ', line 1: "Start Date", "Start Time" could each be the start'],
  ['Title\nstart,duration\n', ', line 2: there are no jobs under the header.'],
  ['start,end\n50,40', ', line 1: there are no jobs under the header, only 1 row ending before the start'],
  ['Title\n\nstart,duration,name\n0,5,"a\nb"\n\n10,long', ', line 7: duration is "long"'],
  ['start,duration\n0,12:30', ', line 2: duration is "12:30". Give a number with no thousands separator, h:mm:ss'],
  ['start,duration\n0,"1,250"', ', line 2: duration is "1,250"'],
  ['start;duration\n0;1.250', ', line 2: duration is "1.250"'],
  ['start,duration\n0,1,5', ', line 2: the row has 3 fields, and the header 2'],
  ['start,duration\n2025-02-30 09:00,5', ', line 2: start is "2025-02-30 09:00"'],
  ['start,duration\n1.73615E+12,5', ', line 2: start is "1.73615E+12", which a spreadsheet has rounded'],
  ['start,duration\n2025-01-06,5\n30,5', ', line 3: start is "30". Give a date, as the first row does'],
  ['start,duration,cpu\n0,5,250', ', line 2: cpu is "250". Give a percentage from 0 to 100'],
  ['start,duration\n0,5\n1,"5\n2,5', ', line 3: the quotes of this row do not pair up'],
])('%j is refused with the cause', (text, message, settings = {}) => {
  expect(() => parse(text, settings)).toThrow(`jobs.csv${message}`);
});

test('seconds that look like a spreadsheet\'s dates are taken once they have a unit', () => {
  expect(parse('start,duration\n45663s,5\n45664,5').start).toEqual([45_663_000, 45_664_000]);
  expect(parse('start,duration\n45663,5', { timeUnit: 's' }).start).toEqual([45_663_000]);
});

test('too many rows are refused before any is read', () => {
  expect(() => parse(`start,duration\n${'x\n'.repeat(2_000_001)}`)).toThrow('jobs.csv has more than 2,000,000 rows');
});

test('a trace with a slip anywhere gives jobs with real times, or a one-line error', async () => {
  const slip = fc.constantFrom('', ' ', '\n', ',', ';', '"', '-', '/', ':', '0', 'e99', 'x');
  await fc.assert(fc.property(fc.nat(CLEAN.length), fc.nat(12), slip, (at, cut, text) => {
    try {
      const { start, duration } = parse(CLEAN.slice(0, at) + text + CLEAN.slice(at + cut));
      return start.length > 0 && [...start, ...duration].every((time) => time >= 0 && time < Infinity);
    } catch (error) {
      return isCliError(error);
    }
  }), { seed: 5, numRuns: 500 });
});

describe('the run', () => {
  const THREE_JOBS = 'start,duration,cpu\n2025-03-01 09:30,5,\n2025-03-01 09:00,6,7\n2025-03-01 10:00,7,';
  const MARCH = Date.UTC(2025, 2, 1, 9);
  const HOUR = { duration: '1h' };

  test('begins with a dated trace, in whatever order its rows are, and jobs past the end are counted', async () => {
    const { start, arrivals: { arrival, duration, cpu }, notes } = await withTrace(THREE_JOBS, {}, HOUR);
    expect(start).toBe(MARCH);
    expect([[...arrival], [...duration], [...cpu]]).toEqual([[start, start + 1_800_000], [6000, 5000], [7, 42]]);
    expect(notes[1]).toMatch(/^Left out: 1 job outside the 1h from 2025-03-01T09:00:00.000Z. .* jobs.trace.from/);
  });

  test.each([
    ['from', THREE_JOBS, { from: '2025-03-01 09:20' }, {}, MARCH + 1_200_000],
    ['start', THREE_JOBS, {}, { start: '2025-03-01 09:20' }, MARCH + 1_200_000],
    ['from, moved to start', THREE_JOBS, { from: '2025-03-01 09:20' }, { start: '2025-01-06 09:00' }, NINE],
    ['from, in a trace without dates', 'start,duration\n0,6\n30m,5\n1h,7', { from: '20m' }, {}, Date.UTC(2025, 0, 6)],
  ])('begins at %s', async (_, text, settings, fields, begins) => {
    const { start, arrivals } = await withTrace(text, settings, { ...HOUR, ...fields });
    expect([start, ...arrivals.arrival]).toEqual([begins, begins + 600_000, begins + 2_400_000]);
  });

  test.each([
    ['2026-01-01', /jobs.trace has no job that starts in the 1h from 2026-01-01.* between 2025-03-01T09:00/],
    ['2h', /jobs.trace.from is "2h". Give a date/],
  ])('cannot begin at %s', async (from, message) => {
    await expect(withTrace(THREE_JOBS, { from }, HOUR)).rejects.toThrow(message);
  });
});
