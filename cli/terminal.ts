/** Text for a terminal. Names, tags and errors come from elsewhere, and must not move the cursor or forge a line. */

// Controls, line separators, and the invisible characters that hide or reorder text.
const UNSAFE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const UNSAFE_IN_JSON = new RegExp(`(?!\\n)${UNSAFE.source}`, 'gu');

const escape = (character: string) => character.split('').map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`).join('');

/** One line of visible text: anything else is spelt out, as in `\u001b`. */
export function safe(text: string): string {
  return text.replace(UNSAFE, escape);
}

/** Writes each entry as exactly one line, made safe. */
export function printLines(lines: readonly string[], stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(lines.map((line) => `${safe(line)}\n`).join(''));
}

/** Parses back to `value`, and is safe to show too. */
export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, undefined, 2).replace(UNSAFE_IN_JSON, escape)}\n`);
}

/** "1 instance", "30,000 instances". */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
}

/** The two largest units: "40 s", "12 min", "3 h 5 min", "2 d 4 h". */
export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [days, hours, minutes] = [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60].map(Math.floor);
  if (days > 0) return `${days} d${hours ? ` ${hours} h` : ''}`;
  if (hours > 0) return `${hours} h${minutes ? ` ${minutes} min` : ''}`;
  return minutes > 0 ? `${minutes} min` : `${seconds} s`;
}

/** A clause as a sentence of its own. */
export function sentence(clause: string): string {
  return `${clause[0].toUpperCase()}${clause.slice(1)}.`;
}

/** The first few, and how many more there are. */
export function someOf(items: readonly string[], limit = 5): string {
  return items.slice(0, limit).join(', ') + (items.length > limit ? ` and ${(items.length - limit).toLocaleString('en-US')} more` : '');
}
