import stringWidth from 'string-width';
import { safe } from '../../terminal';
import { bars, FAINT, label, ROW_HEIGHT, svg } from './charts';
import { headline, MAIN_COLUMNS, type Comparison } from './summary';

const LONGEST_NAME = 26;
const LONGEST_TITLE = 55;
const PANEL_WIDTH = 170;
/** The rest of a panel is for the figure at the end of its longest bar. */
const BAR_LENGTH = 100;

const PANELS = {
  'Jobs killed': 'jobsKilled',
  'Jobs refused': 'jobsRefused',
  'Instance hours': 'instanceHours',
  'Longest stall': 'longestStallSeconds',
} as const;

function shorten(name: string, longest = LONGEST_NAME): string {
  const letters = [...safe(name)];
  return letters.length > longest ? `${letters.slice(0, longest - 1).join('')}…` : letters.join('');
}

/** What each policy loses beside what it costs. It has its own background, so it reads on a dark page too. */
export function summaryPlot(comparison: Comparison): string {
  const { policies } = comparison;
  const left = 30 + 8 * Math.max(...policies.map(({ name }) => stringWidth(shorten(name))));
  const [width, top] = [left + PANEL_WIDTH * Object.keys(PANELS).length, 40];
  const height = top + ROW_HEIGHT * (policies.length + 1);
  const panels = Object.entries(PANELS).flatMap(([title, field], n) => {
    const values = policies.map((outcome) => ({ value: outcome[field], text: MAIN_COLUMNS[title](outcome, outcome) }));
    // One scale for both, or a few refusals would look as bad as a thousand kills.
    const fields = field.startsWith('jobs') ? ['jobsKilled', 'jobsRefused'] as const : [field];
    const most = Math.max(1, ...fields.flatMap((one) => policies.map((outcome) => outcome[one])));
    return bars(left + n * PANEL_WIDTH, top, BAR_LENGTH / most, title, values);
  });
  const caption = `${shorten(comparison.name, LONGEST_TITLE)}. ${headline(comparison)}.`;
  return svg(width, height, `${Object.keys(PANELS).join(', ')}, for each policy. ${caption}`, [
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...policies.map(({ name }, n) => label(left - 10, top + ROW_HEIGHT * n + 15, shorten(name), { anchor: 'end' })),
    ...panels,
    label(16, height - 10, caption, { fill: FAINT }),
  ]);
}
