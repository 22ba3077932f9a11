/** Reads a scenario, and the trace and cloud assemblies that it names. */
import * as path from 'node:path';
import { lookBackOf } from '../../../src/core/metric-window';
import { describeFile, readTextFile } from '../../text-file';
import type { Contender, Scenario } from '../model/scenario';
import { signalsOfContender } from '../model/signals';
import { formatLength, SECOND } from '../time';
import { traceJobs } from '../trace/jobs';
import { checkConsistency } from './consistency';
import { LIMITS, under } from './fields';
import { generateJobs } from './generate-jobs';
import { parseScenario } from './parse';
import { DEFAULT_START, type ScenarioFile } from './schema';
import { synthesizedContender } from './synthesized-rules';
import { writtenContender } from './written-rules';

function inGroup(contender: Contender, { group: { instanceTypes, metricDelay } }: ScenarioFile): Contender {
  // The group is the scenario's, so its weights are too, whatever the template says.
  const weights = instanceTypes[0].weight
    ? Object.fromEntries(instanceTypes.map(({ name, weight }) => [name, weight!]))
    : undefined;
  const late = signalsOfContender(contender).flatMap((signal) => {
    if (signal.kind !== 'metric' || (lookBackOf(signal) - 2 * signal.period) * SECOND >= metricDelay) return [];
    return `${signal.name} often has no value: only the last ${formatLength(lookBackOf(signal) * SECOND)} are read, `
      + `and group.metricDelay is ${formatLength(metricDelay)}.`;
  });
  return {
    ...contender,
    rules: contender.rules && { ...contender.rules, weights },
    notes: [...new Set([...contender.notes, ...late])],
  };
}

/** Paths in the scenario are relative to `directory`. */
export async function scenarioFromText(text: string, fileName: string, directory: string): Promise<Scenario> {
  const { file, reject } = parseScenario(text, fileName);
  checkConsistency(file, reject);
  const resolve = (relative: string) => (path.isAbsolute(relative) ? relative : path.join(directory, relative));

  const contenders: Contender[] = [];
  for (const [n, policy] of file.policies.entries()) {
    const here = under(reject, 'policies', n);
    const contender = policy.cdk
      ? await synthesizedContender(policy, resolve(policy.cdk.app), here)
      : writtenContender(policy, here);
    contenders.push(inGroup(contender, file));
  }
  const { trace } = file.jobs;
  if (trace) {
    return { ...file, contenders, ...await traceJobs(file, resolve(trace.file), under(reject, 'jobs', 'trace')) };
  }
  const start = file.start ?? DEFAULT_START;
  return { ...file, contenders, start, arrivals: generateJobs(file, start, reject), notes: [] };
}

export async function loadScenario(file: string): Promise<Scenario> {
  return scenarioFromText(await readTextFile(file, LIMITS.scenarioMegabytes), describeFile(file), path.dirname(file));
}
