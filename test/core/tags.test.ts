import * as fc from 'fast-check';
import { holdFact, tagFact } from '../../src/core/tags';

const NOW = Date.parse('2027-06-15T12:00:00Z');
const holds = (value, values?) => holdFact({ kind: 'hold', key: 'keep', values }, [{ key: 'keep', value }], NOW) === 1;
const numberIn = (tags, ifMissing?) =>
  tagFact(
    { kind: 'tag', key: 'cost', ifMissing },
    Object.entries<string>(tags).map(([key, value]) => ({ key, value })),
  );

test.each([
  'false',
  ' No ',
  'OFF',
  '0',
  '\u00a0false\t',
  '2027-06-14',
  '2027-06-15T11:59:59Z',
  '2027-06-15 11:59z',
  '2027-06-15T13:59:59.5+02:00',
  '2027-06-15T13:59+0200',
  '2027-06-15T06:59:00-05',
  '2027-06-14T23:59:59',
  '20270615T115959Z',
])('%j does not hold', (value) => expect(holds(value)).toBe(false));

test.each([
  '',
  'true',
  '1',
  '1234',
  '2020',
  '2020-01',
  '20200101',
  '01/02/2020',
  'until 2020-01-01',
  '2020-02-30',
  '2020-13-01',
  '2020-01-01T25:00Z',
  '2027-06-15',
  '2027-06-15T12:00:01Z',
  '2027-06-15T00:00:01',
  '2027-06-15T08:00:00-05:00',
  '00',
  'not false',
])('%j holds', (value) => expect(holds(value)).toBe(true));

test('with values, those hold and no others', () => {
  expect([' busy ', 'FALSE', 'idle', ''].map((value) => holds(value, ['Busy', 'false']))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test('any spelling of the key that holds is enough', () => {
  expect(
    holdFact(
      { kind: 'hold', key: 'Keep' },
      [
        { key: 'Keep', value: 'no' },
        { key: 'KEEP ', value: 'yes' },
      ],
      NOW,
    ),
  ).toBe(1);
  expect(holdFact({ kind: 'hold', key: 'keep' }, [{ key: 'keeper', value: 'yes' }], NOW)).toBe(0);
});

test('a date-time holds until that instant, whatever its offset', async () => {
  const quarterHours = fc.integer({ min: -48, max: 56 });
  await fc.assert(fc.property(fc.integer({ min: -1e7, max: 1e7 }), quarterHours, (seconds, quarters) => {
    const local = new Date(NOW + seconds * 1000 + quarters * 900_000).toISOString().slice(0, 19);
    const offset = `${quarters < 0 ? '-' : '+'}${new Date(Math.abs(quarters) * 900_000).toISOString().slice(11, 16)}`;
    expect(holds(local + offset)).toBe(seconds > 0);
  }), { seed: 1 });
});

test.each([
  [' 12 ', 12],
  ['-1.5', -1.5],
  ['+.5', 0.5],
  ['1E3', 1000],
])('%j is the number %d', (Cost, number) => expect(numberIn({ Cost })).toBe(number));

test.each(['', ' ', 'low', '0x10', 'Infinity', '1e999', '1,000', '12 USD'])('%j is no number', (cost) => {
  expect([numberIn({ cost }), numberIn({ cost }, 7)]).toEqual(['missing', 7]);
});

test('two spellings of a key that disagree give no value', () => {
  expect([numberIn({ cost: '1', Cost: '2' }, 0), numberIn({ cost: '1', Cost: '1.0' })]).toEqual(['missing', 1]);
});
