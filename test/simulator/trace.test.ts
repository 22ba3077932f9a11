import { parseTrace } from '../../cli/simulator/scenario/trace';
import { load, save } from './harness';

const NINE = Date.UTC(2025, 0, 6, 9);
const CLEAN = 'start,duration,cpu\n2025-01-06 09:00:00,1250.5,35.5\n2025-01-06 09:05:30,600,80\n';
const JOBS = { start: [NINE, NINE + 330_000], duration: [1_250_500, 600_000], cpu: [35.5, 80], dated: true };

test.each([
  ['as it is', CLEAN],
  ['with Windows line ends, and empty rows', CLEAN.replaceAll('\n', '\r\n,,\r\n\r\n')],
  ['with semicolons and decimal commas', CLEAN.replaceAll(',', ';').replaceAll('.', ',')],
  ['with tabs', CLEAN.replaceAll(',', '\t')],
  ['with a title and a separator hint', `sep=,\nJobs, from start to end\n\n${CLEAN}`],
  ['with every field quoted', CLEAN.replace(/[^,\n]+/g, '"$&"')],
  ['with other columns, in another order and case', 'Name, CPU ,Duration,START\n"a, ""b""\nc",35.5%,1250.5,2025-01-06 09:00:00\nd,80 %,600,2025/1/6 9:05:30'],
  ['with offsets, and durations as a clock shows them', 'start,duration,cpu\n2025-01-06T10:00:00+01:00,0:20:50.5,35.5\n2025-01-06T04:05:30.000-0500,10m,80'],
  ['with Unix times, and ends', `start,end,cpu\n${NINE / 1000},${NINE / 1000 + 1250.5},35.5\n${NINE / 1000 + 330},2025-01-06T09:15:30Z,80`],
])('a trace reads the same %s', (_, text) => {
  expect(parseTrace(text, 'jobs.csv')).toEqual(JOBS);
});

test.each([
  ['', 'line 1: there is no header row with the columns start and duration'],
  ['0,600\n5,600', 'line 1: there is no header row'],
  ['start,duration_ms\n0,600', 'line 1: the header has no duration or end column'],
  ['start,duration,Duration\n0,1,2', 'line 1: there are two duration columns'],
  ['Title\nstart,duration\n', 'line 2: there are no jobs under the header'],
  ['Title\n\nstart,duration\n0,5\n\n10,n/a', 'line 6: duration is "n/a"'],
  ['start,duration\n0,', 'line 2: duration is empty'],
  ['start,duration\n0,-5', 'line 2: duration is "-5"'],
  ['start,duration\n0,12:30', 'line 2: duration is "12:30". Give seconds with no thousands separator, h:mm:ss'],
  ['start,duration\n0,"1,250"', 'line 2: duration is "1,250"'],
  ['start;duration\n0;1.250', 'line 2: duration is "1.250"'],
  ['start,duration\n0,1,5', 'line 2: the row has 3 fields, and the header 2'],
  ['start,duration\n01/02/2025 09:00,5', 'line 2: start is "01/02/2025 09:00". Give a date and time with the year first'],
  ['start,duration\n2025-02-30 09:00,5', 'line 2: start is "2025-02-30 09:00"'],
  [`start,duration\n${NINE},5`, `line 2: start is "${NINE}". Give a date and time with the year first, such as 2025-01-06 09:30:00, a Unix time in seconds`],
  ['start,duration\n45663.375,5\n45664.5,5', 'line 2: start is "45663.375", which looks like a spreadsheet\'s date number'],
  ['start,duration\n2025-01-06,5\n30,5', 'line 3: start is "30". Give a date, as the first row does'],
  ['start,end\n50,40', 'line 2: end is "40". Give a time that is not before start'],
  ['start,duration,cpu\n0,5,250', 'line 2: cpu is "250". Give a percentage from 0 to 100'],
  ['start,duration\n0,5\n1,"5', 'line 3: the text up to here is not CSV (quote not closed)'],
])('%j is refused with the line and the cause', (text, message) => {
  expect(() => parseTrace(text, 'jobs.csv')).toThrow(`jobs.csv, ${message}`);
});

test('seconds that look like a spreadsheet\'s dates are taken once they have a unit', () => {
  expect(parseTrace('start,duration\n45663s,5\n45664,5', 'jobs.csv').start).toEqual([45_663_000, 45_664_000]);
});

test('too many rows are refused before any is read', () => {
  expect(() => parseTrace(`start,duration\n${'x\n'.repeat(2_000_001)}`, 'jobs.csv')).toThrow('jobs.csv has more than 2,000,000 rows');
});

describe('in a scenario', () => {
  const withTrace = (text: string | Buffer, fields = {}) => load({ jobs: { trace: save('jobs.csv', text), cpu: 42 }, ...fields });

  test('a dated trace sets the start, in whatever order its rows are, and jobs past the end are counted', async () => {
    const { start, arrivals, notes } = await withTrace('start,duration,cpu\n2025-03-01 09:30,5,\n2025-03-01 09:00,6,7\n2025-03-01 10:00,7,');
    expect(start).toBe(Date.UTC(2025, 2, 1, 9));
    expect([[...arrivals.arrival], [...arrivals.duration], [...arrivals.cpu]]).toEqual([[start, start + 1_800_000], [6000, 5000], [7, 42]]);
    expect(notes).toEqual(['Left out: 1 job of the trace, outside the 1h from 2025-03-01T09:00:00.000Z.']);
  });

  test('a trace in UTF-16, as a spreadsheet saves "Unicode text", reads the same', async () => {
    expect((await withTrace(Buffer.from(`\ufeff${CLEAN.replaceAll(',', '\t')}`, 'utf16le'))).arrivals).toEqual((await withTrace(CLEAN)).arrivals);
  });

  test('a trace with no job in the run is an error', async () => {
    await expect(withTrace(CLEAN, { start: '2026-01-01' })).rejects.toThrow(/jobs.trace has no job that starts in the 1h from 2026-01-01/);
  });
});
