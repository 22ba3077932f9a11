/** The report: one file, with no script, that loads nothing. */
import type { Outcome } from '../model/outcome';
import { asText, COLOURS, lineChart } from './charts';
import { summaryPlot } from './plot';
import { STYLE } from './style';
import {
  describeDemand,
  DETAIL_COLUMNS,
  figure,
  headline,
  MAIN_COLUMNS,
  remarksOf,
  rowsOf,
  type Columns,
  type Comparison,
} from './summary';

const MAIN_TERMS = {
  'A refused job': 'reached a worker on an instance that was leaving, and went back to the queue unstarted.',
  'Instance hours': 'count from launch to termination, drains included.',
  'A stall': 'lasts while Auto Scaling wants to terminate an instance and is given none.',
};

const DETAIL_TERMS = {
  'Work lost': 'is the time that killed jobs had already run.',
  'A wait': 'lasts from a job\'s arrival to its first start.',
  'The last three columns': 'count terminations by cause. A rebalance ends in a scale-in.',
};

const CAUSE_COLUMNS: Columns = {
  'Scale-in': ({ terminations }) => figure(terminations.SCALE_IN),
  Refresh: ({ terminations }) => figure(terminations.INSTANCE_REFRESH),
  Lifetime: ({ terminations }) => figure(terminations.MAX_INSTANCE_LIFETIME),
};

type Series = Outcome['series'];

function extraHours({ hours, instances }: Series, first: Series): number[] {
  let total = 0;
  const lengthOf = (part: number) => hours[part] - (hours[part - 1] ?? 0);
  return instances.map((count, part) => (total += (count - first.instances[part]) * lengthOf(part)));
}

const list = (items: readonly string[]) => `<ul>${items.map((item) => `<li>${asText(item)}</li>`).join('')}</ul>`;

function glossary(terms: Record<string, string>): string {
  return `<dl>${Object.entries(terms).map(([term, meaning]) => `<dt>${term}</dt><dd>${meaning}</dd>`).join('')}</dl>`;
}

function table(columns: Columns, comparison: Comparison): string {
  const head = Object.keys(columns).map((title) => `<th scope="col">${title}</th>`).join('');
  const body = rowsOf(columns, comparison).map((row) => row.map(asText)).map(([name, ...cells], n) => {
    const heading = `<th scope="row" title="${name}"><i style="background:${COLOURS[n]}"></i>${name}</th>`;
    return `<tr>${heading}${cells.map((cell) => `<td>${cell}</td>`).join('')}</tr>`;
  });
  return `<div class="wide"><table><thead><tr>${head}</tr></thead><tbody>\n${body.join('\n')}\n</tbody></table></div>`;
}

function plots({ policies, demand }: Comparison): string {
  const first = policies[0].series;
  const plot = (title: string, caption: string, lineOf: (series: Series) => number[], area?: number[]) => {
    const lines = policies.map(({ series }) => lineOf(series));
    if (!lines.flat().concat(area ?? []).some(Boolean)) return `<h2>${title}</h2>\n<p>None, under any policy.</p>`;
    return `<h2>${title}</h2>\n<p>${caption}</p>\n<div class="wide">${lineChart(title, first.hours, lines, area)}</div>`;
  };
  const switches = policies.map(({ name }, n) => (
    `<label><input type="checkbox" id="p${n}" checked style="accent-color:${COLOURS[n]}"> ${asText(name)}</label>`
  ));
  return [
    `<div class="legend"><b>Show</b> ${switches.join(' ')}</div>`,
    plot(
      'Instances and demand',
      'The lines are the instances paid for. The grey area is the demand: the instances that the jobs alone fill.',
      ({ instances }) => instances,
      demand.instances,
    ),
    plot('Extra instance hours', 'The total so far, less that of the first policy.', (one) => extraHours(one, first)),
    plot('Jobs killed', 'The total so far.', ({ jobsKilled }) => jobsKilled),
    plot('Jobs waiting', 'The longest queue in each part of the run.', ({ jobsWaiting }) => jobsWaiting),
  ].join('\n');
}

export function htmlReport(comparison: Comparison): string {
  const { name, start, assumptions } = comparison;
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
<p>${headline(comparison)}, from ${start.slice(0, 16).replace('T', ' ')} UTC.
The figures come from a model, not from AWS.<br>
${describeDemand(comparison)}</p>
${table(MAIN_COLUMNS, comparison)}
${remarks.length > 0 ? list(remarks) : ''}
${glossary(MAIN_TERMS)}
<div class="wide">${summaryPlot(comparison)}</div>
<h2>Assumptions</h2>
${list(assumptions)}
<section>
${plots(comparison)}
</section>
<h2>Details</h2>
${table({ ...DETAIL_COLUMNS, ...CAUSE_COLUMNS }, comparison)}
${glossary(DETAIL_TERMS)}
</body>
</html>
`;
}
