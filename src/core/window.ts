/** A weekly window on the wall clock of a time zone. */
export interface WindowSettings {
  /** The days on which it opens, as `Mon` to `Sun`. */
  readonly days: readonly string[];
  /** Minutes after midnight. An end before the start falls on the next day. */
  readonly start: number;
  readonly end: number;
  readonly timeZone: string;
}

export const WEEKDAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];

const clocks = new Map<string, Intl.DateTimeFormat>();

/** Throws a RangeError for an unknown zone. */
export function wallClock(timeZone: string): Intl.DateTimeFormat {
  const fields = { weekday: 'short', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
  return clocks.getOrInsertComputed(timeZone, () => new Intl.DateTimeFormat('en-US', { timeZone, ...fields }));
}

export function isOpen({ days, start, end, timeZone }: WindowSettings, now: number): boolean {
  const parts = wallClock(timeZone).formatToParts(now);
  const { weekday, hour, minute } = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  const time = Number(hour) * 60 + Number(minute);
  if (start < end) return days.includes(weekday) && time >= start && time < end;
  const yesterday = WEEKDAYS[(WEEKDAYS.indexOf(weekday) + 6) % 7];
  return (days.includes(weekday) && time >= start) || (days.includes(yesterday) && time < end);
}

export function describeWindow({ days, start, end, timeZone }: WindowSettings): string {
  const clock = (minutes: number) =>
    [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':');
  return `${days.length === WEEKDAYS.length ? 'daily' : days.join(',')} ${clock(start)}-${clock(end)} ${timeZone}`;
}
