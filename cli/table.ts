import stringWidth from 'string-width';
import { safe } from './terminal';

export interface Column {
  readonly title: string;
  /** @default 'left' */
  readonly align?: 'left' | 'right';
}

// Measuring takes most of the time of a long table, and nearly every cell is ASCII.
const widthOf = (text: string) => (/^[ -~]*$/.test(text) ? text.length : stringWidth(text));

/** A header and one line for each row, with no borders, so that grep and awk can read it. Cells are made safe. */
export function table(columns: ReadonlyArray<Column | string>, rows: ReadonlyArray<readonly string[]>): string[] {
  const heads = columns.map((column): Column => (typeof column === 'string' ? { title: column } : column));
  const lines = [heads.map(({ title }) => title), ...rows].map((row) => row.map(safe));
  const widths = heads.map((_, n) => lines.reduce((widest, line) => Math.max(widest, widthOf(line[n] ?? '')), 0));
  return lines.map((line) => line.map((cell, n) => {
    const padding = ' '.repeat(widths[n] - widthOf(cell));
    return heads[n].align === 'right' ? padding + cell : cell + padding;
  }).join('  ').trimEnd());
}
