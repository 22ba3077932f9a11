import stringWidth from 'string-width';
import { safe } from '../../terminal';
import { bars, FAINT, label, svg } from './charts';
import { figure, headline, hoursChange, type Comparison } from './summary';

const LONGEST_NAME = 26;

function shorten(name: string): string {
  const letters = [...safe(name)];
  return letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join('')}…` : letters.join('');
}

/** What each policy loses beside what it costs. It has its own background, so it reads on a dark page too. */
export function summaryPlot(comparison: Comparison): string {
  const { policies } = comparison;
  const left = 30 + 8 * Math.max(...policies.map(({ name }) => stringWidth(shorten(name))));
  const [width, top] = [left + 630, 40];
  const height = top + 28 * policies.length + 28;
  return svg(width, height, `Jobs killed and instance hours for each policy. ${headline(comparison)}`, [
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...policies.map(({ name }, n) => label(left - 10, top + 28 * n + 15, shorten(name), { anchor: 'end' })),
    ...bars(left, top, 210, 'Jobs killed', policies.map(({ jobsKilled }) => ({ value: jobsKilled, text: figure(jobsKilled) }))),
    ...bars(left + 280, top, 210, 'Instance hours', policies.map((outcome, n) => ({
      value: outcome.instanceHours,
      text: figure(outcome.instanceHours) + (n === 0 ? '' : ` (${hoursChange(outcome, policies[0])})`),
    }))),
    label(left, height - 10, headline(comparison), { fill: FAINT }),
  ]);
}
