import * as fc from 'fast-check';
import { isOpen, WEEKDAYS } from '../../src/core/window';

const open = (window, time) => isOpen({ days: WEEKDAYS, timeZone: 'America/New_York', ...window }, Date.parse(time));

test('a window includes its start and not its end', () => {
  const times = ['08:59:59', '09:00:00', '16:59:59', '17:00:00'];
  expect(times.map((time) => open({ start: 540, end: 1020 }, `2027-01-04T${time}-05:00`))).toEqual([
    false,
    true,
    true,
    false,
  ]);
});

test('a window across midnight belongs to the day on which it opens, across the end of the week too', () => {
  const times = ['2027-01-03T01:00', '2027-01-03T23:00', '2027-01-04T00:00', '2027-01-04T05:59', '2027-01-04T23:00'];
  expect(times.map((time) => open({ days: ['Sun'], start: 1320, end: 360 }, `${time}:00-05:00`))).toEqual([
    false,
    true,
    true,
    true,
    false,
  ]);
});

test('a window follows the wall clock through both daylight-saving changes', () => {
  const night = { start: 90, end: 210 };
  expect(['06:29', '06:30', '07:29', '07:30'].map((time) => open(night, `2027-03-14T${time}:00Z`))).toEqual([
    false,
    true,
    true,
    false,
  ]);
  expect(['05:30', '06:15', '06:30', '08:29', '08:30'].map((time) => open(night, `2027-11-07T${time}:00Z`))).toEqual([
    true,
    false,
    true,
    true,
    false,
  ]);
});

test('a daily window and its mirror image cover all time between them', async () => {
  const minute = fc.integer({ min: 0, max: 1439 });
  await fc.assert(
    fc.property(
      minute,
      minute,
      fc.integer({ min: 0, max: 4e9 }),
      fc.constantFrom('UTC', 'Australia/Lord_Howe', 'Europe/Berlin'),
      (start, end, at, timeZone) => {
        fc.pre(start !== end);
        expect(isOpen({ days: WEEKDAYS, start, end, timeZone }, at * 1000)).toBe(
          !isOpen({ days: WEEKDAYS, start: end, end: start, timeZone }, at * 1000),
        );
      },
    ),
    { seed: 1 },
  );
});
