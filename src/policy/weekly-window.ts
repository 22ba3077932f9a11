import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { wallClock, WEEKDAYS, type WindowSettings } from '../core/window';
import { checkText, fail } from '../private/errors';

/** A day of the week. */
export enum Weekday {
  /** Monday. */
  MONDAY = 'Mon',
  /** Tuesday. */
  TUESDAY = 'Tue',
  /** Wednesday. */
  WEDNESDAY = 'Wed',
  /** Thursday. */
  THURSDAY = 'Thu',
  /** Friday. */
  FRIDAY = 'Fri',
  /** Saturday. */
  SATURDAY = 'Sat',
  /** Sunday. */
  SUNDAY = 'Sun',
}

/** Hours that recur each week, by the wall clock of a time zone, so that they follow its daylight-saving changes. */
export interface WeeklyWindow {
  /** An IANA time zone, such as `Europe/Berlin` or `UTC`. */
  readonly timeZone: string;

  /**
   * The days on which the window opens.
   *
   * @default - every day
   */
  readonly days?: Weekday[];

  /**
   * When it opens, as `HH:MM` on the 24-hour clock.
   *
   * @default "00:00"
   */
  readonly start?: string;

  /**
   * When it closes, as `HH:MM`. A time before `start` is on the next day.
   *
   * @default "24:00"
   */
  readonly end?: string;
}

const DAY = 24 * 60;

function minutesOf(scope: Construct, name: string, time: string, latest: number): number {
  const [, hours, minutes] = /^(\d\d?):([0-5]\d)$/.exec(String(time).trim()) ?? [];
  const total = Number(hours) * 60 + Number(minutes);
  if (!(total <= latest)) fail(scope, `the window's ${name} is "${time}", but must be a time on the 24-hour clock, such as "09:00".`);
  return total;
}

/** @internal */
export function bindWindow(scope: Construct, test: 'during' | 'outside', window: WeeklyWindow): WindowSettings {
  const { timeZone, days: given = WEEKDAYS } = window;
  checkText(scope, 'timeZone', timeZone, 64);
  try {
    if (!Token.isUnresolved(timeZone)) wallClock(timeZone);
  } catch {
    fail(scope, `timeZone is "${timeZone}", which is not an IANA time zone. Use a name such as "Europe/Berlin" or "UTC".`);
  }
  const unknown = given.find((day) => !WEEKDAYS.includes(day));
  if (unknown !== undefined) fail(scope, `the window's days hold "${unknown}". Use values of Weekday.`);

  const days = WEEKDAYS.filter((day) => given.includes(day as Weekday));
  const start = minutesOf(scope, 'start', window.start ?? '00:00', DAY - 1);
  const end = minutesOf(scope, 'end', window.end ?? '24:00', DAY);
  if (days.length === 0) fail(scope, 'the window is empty: it has no days. List some, or leave days out for every day.');
  if (start === end) fail(scope, `the window is empty: it starts and ends at ${window.end}. For whole days, leave start and end out.`);
  if (test === 'outside' && days.length === WEEKDAYS.length && end - start === DAY) {
    fail(scope, 'Protection.outside has a window that is always open, so it can never hold. Give it days, or a start and an end.');
  }
  return { days, start, end, timeZone };
}
