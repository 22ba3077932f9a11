/** Plots as SVG text, with no script and no outside reference. */
import escapeHtml from 'escape-html';
import { safe } from '../../terminal';
import { formatLength, MINUTE } from '../time';
import { figure } from './summary';

/** Okabe and Ito's palette, which readers with colour blindness can tell apart, with its yellow made darker. */
export const COLOURS = ['#d55e00', '#0072b2', '#009e73', '#e69f00', '#cc79a7', '#56b4e9', '#333333', '#9a8f00'];
export const [INK, FAINT, GRID, SHADE] = ['#1f2328', '#59636e', '#e4e7eb', '#d5d9de'];
export const FONT = 'system-ui, Helvetica, Arial, sans-serif';

type Values = readonly number[];

/** For HTML and for XML, which forbids two characters more. */
export const asText = (text: string) => escapeHtml(safe(text).replace(/[\ufffe\uffff]/g, ''));

const px = (value: number) => Math.round(value * 10) / 10;

export function label(x: number, y: number, text: string, { anchor = 'start', fill = INK, bold = false } = {}): string {
  return `<text x="${px(x)}" y="${px(y)}" fill="${fill}" text-anchor="${anchor}"${bold ? ' font-weight="600"' : ''}>${asText(text)}</text>`;
}

export function svg(width: number, height: number, title: string, body: readonly string[]): string {
  const attributes = `viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" role="img" font-family="${FONT}" font-size="13"`;
  return [`<svg xmlns="http://www.w3.org/2000/svg" ${attributes}>`, `<title>${asText(title)}</title>`, ...body, '</svg>'].join('\n');
}

/** The first of `steps` that cuts `max` into at most `parts`. */
const stepFor = (max: number, parts: number, steps: readonly number[]) =>
  steps.find((step) => max / step <= parts) ?? steps[steps.length - 1];
const ticks = (min: number, max: number, step: number) =>
  Array.from({ length: Math.floor((max - min) / step) + 1 }, (_, n) => min + n * step);
const COUNTS = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));
const MINUTES = [1, 5, 10, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160];

const timeLabel = (minutes: number) => (minutes === 0 ? '0' : formatLength(minutes * MINUTE));

/** One line for each policy, over `hours` since the start. `area` is shaded behind them. */
export function lineChart(title: string, hours: Values, lines: readonly Values[], area?: Values): string {
  const [width, height, left, right, top, bottom] = [920, 240, 64, 890, 10, 214];
  const all = lines.flat().concat(area ?? []);
  const [lowest, highest] = [Math.min(0, ...all), Math.max(1, ...all)];
  const yStep = stepFor(highest - lowest, 7, COUNTS);
  const [yMin, yMax] = [Math.floor(lowest / yStep) * yStep, Math.ceil(highest / yStep) * yStep];
  const minutes = Math.round(hours[hours.length - 1] * 60);
  const x = (minute: number) => px(left + (right - left) * minute / minutes);
  const y = (value: number) => px(bottom - (bottom - top) * (value - yMin) / (yMax - yMin));
  const points = (values: Values) => values.map((value, part) => `${x(hours[part] * 60)},${y(value)}`).join(' ');
  const grid = (path: string) => `<path d="${path}" stroke="${GRID}"/>`;
  const shade = (values: Values) => (
    `<polygon points="${x(hours[0] * 60)},${y(0)} ${points(values)} ${right},${y(0)}" fill="${SHADE}"/>`
  );
  // Each line is thinner than the one under it, so that two which coincide both show.
  const line = (values: Values, n: number) => {
    const stroke = `stroke="${COLOURS[n]}" stroke-width="${px(3.4 - 2.2 * (n + 0.5) / lines.length)}"`;
    return `<polyline class="p${n}" points="${points(values)}" fill="none" ${stroke} stroke-linejoin="round"/>`;
  };
  return svg(width, height, title, [
    ...ticks(yMin, yMax, yStep).flatMap((value) => [
      grid(`M${left} ${y(value)}H${right}`),
      label(left - 8, y(value) + 4, figure(value), { anchor: 'end', fill: FAINT }),
    ]),
    ...ticks(0, minutes, stepFor(minutes, 10, MINUTES)).flatMap((minute) => [
      grid(`M${x(minute)} ${top}V${bottom}`),
      label(x(minute), bottom + 19, timeLabel(minute), { anchor: 'middle', fill: FAINT }),
    ]),
    ...(area ? [shade(area)] : []),
    ...lines.map(line),
  ]);
}

export const ROW_HEIGHT = 28;

/** Bars from zero, one under another, each with its text at its end. `scale` is the length of a value of one. */
export function bars(
  left: number,
  top: number,
  scale: number,
  title: string,
  values: ReadonlyArray<{ value: number; text: string }>,
): string[] {
  const rows = values.map(({ value, text }, n) => {
    const [width, y] = [Math.max(1, px(scale * value)), top + ROW_HEIGHT * n];
    const bar = `<rect x="${left}" y="${y}" width="${width}" height="20" fill="${COLOURS[n]}"/>`;
    return bar + label(left + width + 6, y + 15, text);
  });
  return [label(left, top - 10, title, { bold: true }), ...rows];
}
