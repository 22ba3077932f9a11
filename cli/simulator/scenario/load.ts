/** Reads a scenario, and the trace and cloud assemblies that it names. */
import * as path from 'node:path';
import { isCliError } from '../../errors';
import { counted } from '../../terminal';
import { describeFile, readTextFile } from '../../text-file';
import type { Contender, Jobs, Scenario } from '../model/scenario';
import { signalsOfContender } from '../model/signals';
import { seededRandom } from '../random';
import { formatLength, SECOND } from '../time';
import { checkConsistency } from './consistency';
import { LIMITS, under, type Reject } from './fields';
import { drawCpu, generateJobs } from './generate-jobs';
import { parseScenario } from './parse';
import type { ScenarioFile } from './schema';
import { synthesizedContender } from './synthesized-rules';
import { parseTrace } from './trace';
import { writtenContender } from './written-rules';

/** A Monday, at midnight UTC. */
const DEFAULT_START = Date.UTC(2025, 0, 6);

async function traceJobs(file: ScenarioFile, tracePath: string, reject: Reject): Promise<{ start: number; arrivals: Jobs; notes: string[] }> {
  const text = await readTextFile(tracePath, LIMITS.traceMegabytes).catch((error) => {
    if (!isCliError(error)) throw error;
    return reject(['jobs', 'trace'], 'cannot be used', error.message);
  });
  const trace = parseTrace(text, tracePath);
  const start = file.start ?? (trace.dated ? trace.start.reduce((a, b) => Math.min(a, b)) : DEFAULT_START);
  const times = trace.start.map((time) => (trace.dated ? time : start + time));
  const rows = [...times.keys()].filter((row) => times[row] >= start && times[row] < start + file.duration)
    .sort((a, b) => times[a] - times[b] || trace.duration[a] - trace.duration[b]);
  const span = `the ${formatLength(file.duration)} from ${new Date(start).toISOString()}`;
  if (rows.length === 0) reject(['jobs', 'trace'], `has no job that starts in ${span}`, 'Change start or duration');

  const random = seededRandom(file.seed, 'arrivals');
  const column = (value: (row: number) => number) => Float64Array.from(rows, value);
  return {
    start,
    arrivals: {
      arrival: column((row) => times[row]),
      duration: column((row) => trace.duration[row]),
      cpu: column((row) => (Number.isNaN(trace.cpu[row]) ? drawCpu(file.jobs, random) : trace.cpu[row])),
    },
    notes: rows.length < times.length ? [`Left out: ${counted(times.length - rows.length, 'job')} of the trace, outside ${span}.`] : [],
  };
}

function inGroup(contender: Contender, { group: { instanceTypes, metricDelay } }: ScenarioFile): Contender {
  // The group is the scenario's, so its weights are too, whatever the template says.
  const weights = instanceTypes[0].weight ? Object.fromEntries(instanceTypes.map(({ name, weight }) => [name, weight!])) : undefined;
  const late = signalsOfContender(contender).flatMap((signal) => (signal.kind === 'metric' && signal.period * SECOND < metricDelay
    ? `${signal.name} often has no value: only the last three periods of ${formatLength(signal.period * SECOND)} count, and group.metricDelay is ${formatLength(metricDelay)}.`
    : []));
  return { ...contender, rules: contender.rules && { ...contender.rules, weights }, notes: [...new Set([...contender.notes, ...late])] };
}

/** Paths in the scenario are relative to `directory`. */
export async function scenarioFromText(text: string, fileName: string, directory: string): Promise<Scenario> {
  const { file, reject } = parseScenario(text, fileName);
  checkConsistency(file, reject);
  const resolve = (relative: string) => (path.isAbsolute(relative) ? relative : path.join(directory, relative));

  const contenders: Contender[] = [];
  for (const [n, policy] of file.policies.entries()) {
    const here = under(reject, 'policies', n);
    contenders.push(inGroup(policy.cdk ? await synthesizedContender(policy, resolve(policy.cdk.app), here) : writtenContender(policy, here), file));
  }
  if (file.jobs.trace !== undefined) return { ...file, contenders, ...await traceJobs(file, resolve(file.jobs.trace), reject) };
  const start = file.start ?? DEFAULT_START;
  return { ...file, contenders, start, arrivals: generateJobs(file, start, reject), notes: [] };
}

export async function loadScenario(file: string): Promise<Scenario> {
  return scenarioFromText(await readTextFile(file, LIMITS.scenarioMegabytes), describeFile(file), path.dirname(file));
}
