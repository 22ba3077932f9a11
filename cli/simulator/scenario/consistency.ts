/** Fields that are each well formed, and do not agree with one another. */
import { formatLength } from '../time';
import { under, type FieldPath, type Reject } from './fields';
import { quoted } from './parse';
import type { GroupEntry, JobsEntry, ScenarioFile } from './schema';

function checkUnique(names: readonly string[], reject: Reject): void {
  const twice = names.findIndex((name, n) => names.indexOf(name) < n);
  if (twice >= 0) reject([twice], `repeats ${quoted(names[twice])}`, 'Use each name once');
}

function checkKnown(name: string | undefined, known: readonly string[], field: FieldPath, reject: Reject): void {
  if (name !== undefined && !known.includes(name)) {
    reject(field, `is ${quoted(name)}, which the group does not have`, `Give one of ${known.join(', ')}`);
  }
}

function checkSizes(min: number, max: number, desired: number | undefined, reject: Reject): void {
  if (min > max) reject([], `has a minCapacity of ${min}, over the maxCapacity of ${max}`, 'Lower the one or raise the other');
  if (desired !== undefined && (desired < min || desired > max)) reject(['desiredCapacity'], `is ${desired}`, `Give a number from ${min} to ${max}, the group's sizes`);
}

function checkGroup(group: GroupEntry, reject: Reject): void {
  const types = group.instanceTypes.map(({ name }) => name);
  checkUnique(group.zones, under(reject, 'zones'));
  checkUnique(types, under(reject, 'instanceTypes'));
  checkSizes(group.minCapacity, group.maxCapacity, group.desiredCapacity, reject);
  const unweighted = group.instanceTypes.findIndex(({ weight }) => weight === undefined);
  if (unweighted >= 0 && group.instanceTypes.some(({ weight }) => weight)) {
    reject(['instanceTypes', unweighted], 'has no weight', 'Give every type a weight, or none');
  }
  group.instances.forEach(({ zone, instanceType }, n) => {
    checkKnown(zone, group.zones, ['instances', n, 'zone'], reject);
    checkKnown(instanceType, types, ['instances', n, 'instanceType'], reject);
  });
  const listed = group.instances.reduce((sum, { count }) => sum + count, 0);
  if (listed > group.maxCapacity) reject(['instances'], `lists ${listed} instances, over the maxCapacity of ${group.maxCapacity}`, 'List fewer, or raise maxCapacity');
}

function checkJobs(jobs: JobsEntry, reject: Reject): void {
  if (jobs.cpu.min > jobs.cpu.max) reject(['cpu', 'min'], 'is over max', 'Swap them');
  if (jobs.trace !== undefined) {
    const generated = (['count', 'duration', 'byHour', 'byWeekday'] as const).find(
      (field) => jobs[field] !== undefined,
    );
    if (generated) reject([generated], 'is for generated jobs, and these come from a trace', `Leave out ${generated} or trace`);
    return;
  }
  if (jobs.count === undefined) reject([], 'has neither count nor trace', 'Give count and duration to generate jobs, or trace to read them from a CSV file');
  if (jobs.count > 0 && !jobs.duration) reject(['duration'], 'is missing', 'Give a length of time such as 15m, or a median and a p95');
  for (const field of ['p95', 'max'] as const) {
    if (jobs.duration && (jobs.duration[field] ?? Infinity) < jobs.duration.median) {
      reject(['duration', field], 'is under the median', 'Raise it, or leave it out');
    }
  }
}

function checkEvents({ events, group, duration }: ScenarioFile, reject: Reject): void {
  const types = group.instanceTypes.map(({ name }) => name);
  let { minCapacity: min, maxCapacity: max } = group;
  for (const [n, event] of [...events.entries()].sort(([, a], [, b]) => a.at - b.at)) {
    const here = under(reject, n);
    if (event.at >= duration) here(['at'], `is ${formatLength(event.at)}, and the scenario ends at ${formatLength(duration)}`, 'Move it earlier, or raise duration');
    if (Object.keys(event).length === 1) here([], 'changes nothing', 'Give a change such as desiredCapacity or instanceRefresh');
    for (const field of ['closeZone', 'openZone'] as const) checkKnown(event[field], group.zones, [field], here);
    for (const field of ['onDemandOrder', 'spotOrder'] as const) {
      event[field]?.forEach((name, place) => checkKnown(name, types, [field, place], here));
      checkUnique(event[field] ?? [], under(here, field));
    }
    [min, max] = [event.minCapacity ?? min, event.maxCapacity ?? max];
    checkSizes(min, max, event.desiredCapacity, here);
  }
}

export function checkConsistency(file: ScenarioFile, reject: Reject): void {
  checkGroup(file.group, under(reject, 'group'));
  checkJobs(file.jobs, under(reject, 'jobs'));
  checkEvents(file, under(reject, 'events'));
  checkUnique(file.policies.map(({ name }) => name), under(reject, 'policies'));
  file.policies.forEach(({ terminationPolicies: listed = [] }, n) => {
    const here = under(reject, 'policies', n, 'terminationPolicies');
    checkUnique(listed, here);
    if (listed.slice(0, -1).includes('Default')) here([], 'has Default ahead of another policy, which Auto Scaling refuses', 'Put Default last');
  });
}
