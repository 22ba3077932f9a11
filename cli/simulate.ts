import { access, constants, stat, writeFile } from 'node:fs/promises';
import * as path from 'node:path';
import { CliError } from './errors';
import { Progress } from './simulator/progress';
import { htmlReport } from './simulator/report/html';
import { summaryPlot } from './simulator/report/plot';
import { comparisonOf } from './simulator/report/summary';
import { textReport } from './simulator/report/text';
import { loadScenario } from './simulator/scenario/load';
import { printJson, printLines } from './terminal';
import { causeOf } from './text-file';

export interface SimulateOptions {
  readonly json?: boolean;
  readonly html?: string;
  readonly plot?: string;
}

const cannotWrite = (file: string) => (error: Error) => {
  throw new CliError(`Cannot write ${file}: ${causeOf(error)}`, 'Give the path of a file in a folder that you can write to');
};

/** Before the run, so that a slip costs neither the wait nor a file: `--html *.yaml` would overwrite a scenario. */
async function checkOutput(option: string, file: string, extension: RegExp, wanted: string): Promise<void> {
  if (!extension.test(file) && (await stat(file).catch(() => undefined))?.isFile()) {
    throw new CliError(`${option} would overwrite ${file}`, `Give a name that ends in ${wanted}`);
  }
  await access(path.dirname(file), constants.F_OK).catch(cannotWrite(file));
}

export async function runSimulate(file: string, { json, html, plot }: SimulateOptions): Promise<void> {
  if (html) await checkOutput('--html', html, /\.html?$/i, '.html');
  if (plot) await checkOutput('--plot', plot, /\.svg$/i, '.svg');
  const progress = new Progress();
  const scenario = await loadScenario(file);
  const { simulateAll } = await import('./simulator/processes');
  const outcomes = await simulateAll(scenario, (done) => progress.show(done));
  progress.end();

  const comparison = comparisonOf(scenario, outcomes);
  if (json) printJson(comparison);
  else printLines(textReport(comparison));
  if (html) await writeFile(html, htmlReport(comparison)).catch(cannotWrite(html));
  if (plot) await writeFile(plot, `${summaryPlot(comparison)}\n`).catch(cannotWrite(plot));
}
