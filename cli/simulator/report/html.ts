/** The report: one file, with no script, that loads nothing. */
import type { Outcome } from '../model/outcome';
import { asText, COLOURS, FAINT, GRID, INK, lineChart } from './charts';
import { summaryPlot } from './plot';
import { COLUMNS, figure, headline, remarksOf, rowsOf, type Comparison } from './summary';

const STYLE = `
body { font: 15px/1.5 system-ui, Helvetica, Arial, sans-serif; color: ${INK}; background: #fff; max-width: 920px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.1rem; margin: 1.5rem 0 0 }
h1, li, label { overflow-wrap: break-word }
p, dl { color: ${FAINT}; margin: .2rem 0 .8rem }
dl { font-size: 13px; margin-top: .8rem } dt { float: left; font-weight: 600; margin-right: .4em } dd { margin: 0 }
.wide { overflow-x: auto } svg { display: block }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .4rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid ${GRID} }
thead th { border-color: ${FAINT}; font-size: 13px; white-space: normal; vertical-align: bottom }
th:first-child { text-align: left; padding-left: 0 } tbody th { font-weight: 500; max-width: 15rem; overflow: hidden; text-overflow: ellipsis }
i { display: inline-block; width: .7em; height: .7em; margin-right: .45em; border-radius: 2px }
.legend { position: sticky; top: 0; background: #fff; padding: .5rem 0; margin-top: 1rem; border-bottom: 1px solid ${GRID} }
b { font-weight: 600; margin-right: 1rem }
label { display: inline-block; max-width: 100%; margin-right: 1.2rem; cursor: pointer }
${COLOURS.map((_, n) => `body:has(#p${n}:not(:checked)) .p${n} { display: none }`).join('\n')}
`;

const MEANINGS = {
  'Work lost': 'is the time that killed jobs had already run.',
  'Instance hours': 'count from launch to termination, drains included.',
  'A stall': 'lasts while Auto Scaling wants to terminate an instance and is given none.',
  'A wait': 'lasts from a job\'s arrival to its first start.',
};

type Series = Outcome['series'];

function extraHours({ hours, instances }: Series, first: Series): number[] {
  let total = 0;
  return instances.map((count, part) => total += (count - first.instances[part]) * (hours[part] - (hours[part - 1] ?? 0)));
}

const PLOTS: Array<[title: string, caption: string, line: (series: Series, first: Series) => number[]]> = [
  ['Jobs killed', 'The total so far.', ({ jobsKilled }) => jobsKilled],
  ['Extra instance hours', 'The total so far, less that of the first policy.', extraHours],
  ['Instances paid for', 'Launching, in service or draining.', ({ instances }) => instances],
  ['Jobs waiting', 'The longest queue in each part of the run.', ({ jobsWaiting }) => jobsWaiting],
];

const CAUSE_NAMES = { SCALE_IN: 'Scale-in', INSTANCE_REFRESH: 'Refresh', MAX_INSTANCE_LIFETIME: 'Lifetime' };

const swatch = (n: number) => `<i style="background:${COLOURS[n]}"></i>`;

function table(columns: readonly string[], rows: ReadonlyArray<readonly string[]>): string {
  const head = columns.map((title) => `<th scope="col">${title}</th>`).join('');
  const body = rows.map((row) => row.map(asText)).map(([name, ...cells], n) => (
    `<tr><th scope="row" title="${name}">${swatch(n)}${name}</th>${cells.map((cell) => `<td>${cell}</td>`).join('')}</tr>`
  ));
  return `<div class="wide"><table><thead><tr>${head}</tr></thead><tbody>\n${body.join('\n')}\n</tbody></table></div>`;
}

function activity(policies: readonly Outcome[]): string {
  return table(
    ['Policy', 'Jobs finished', 'Unfinished', 'Launches', ...Object.values(CAUSE_NAMES)],
    policies.map(({ name, jobsFinished, jobsUnfinished, launches, terminations }) => [
      name,
      ...[jobsFinished, jobsUnfinished, launches, ...Object.keys(CAUSE_NAMES).map((cause) => terminations[cause])].map((count) => figure(count)),
    ]),
  );
}

export function htmlReport(comparison: Comparison): string {
  const { name, start, policies } = comparison;
  const remarks = remarksOf(comparison);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${asText(name)}: simulated scale-in</title>
<style>${STYLE}</style>
</head>
<body>
<h1>${asText(name)}</h1>
<p>${headline(comparison)}, from ${start.slice(0, 16).replace('T', ' ')} UTC.<br>The figures come from a model of Auto Scaling, not from AWS.</p>
${table(COLUMNS, rowsOf(comparison))}
${remarks.length > 0 ? `<ul>${remarks.map((remark) => `<li>${asText(remark)}</li>`).join('')}</ul>` : ''}
<dl>${Object.entries(MEANINGS).map(([term, meaning]) => `<dt>${term}</dt><dd>${meaning}</dd>`).join('')}</dl>
<div class="wide">${summaryPlot(comparison)}</div>
<section>
<div class="legend"><b>Show</b> ${policies.map((outcome, n) => `<label><input type="checkbox" id="p${n}" checked style="accent-color:${COLOURS[n]}"> ${asText(outcome.name)}</label>`).join(' ')}</div>
${PLOTS.map(([title, caption, line]) => `<h2>${title}</h2>
<p>${caption}</p>
<div class="wide">${lineChart(title, policies[0].series.hours, policies.map(({ series }) => line(series, policies[0].series)))}</div>`).join('\n')}
</section>
<h2>Activity</h2>
<p>The last three columns count terminations by cause. A rebalance ends in a scale-in.</p>
${activity(policies)}
</body>
</html>
`;
}
