import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import * as path from 'node:path';
import { simulate } from '../../cli/simulator/model/outcome';
import { scenarioFromText } from '../../cli/simulator/scenario/load';

export const folder = mkdtempSync(path.join(tmpdir(), 'simulator-'));
afterAll(() => rmSync(folder, { recursive: true }));

export function save(name: string, content: string | Buffer): string {
  writeFileSync(path.join(folder, name), content);
  return path.join(folder, name);
}

/**
 * An hour with no jobs under `Default`, but for what is given.
 * `jobs.rows` are the lines of a trace: start, duration and CPU.
 */
export function load({ group, jobs: { rows, ...jobs } = {}, ...rest }: any) {
  const source = rows
    ? { trace: save('rows.csv', ['start,duration,cpu', ...rows].join('\n')) }
    : jobs.trace
      ? {}
      : { count: 0 };
  const file = {
    version: 1,
    duration: '1h',
    group: { maxCapacity: 100, ...group },
    jobs: { ...source, ...jobs },
    policies: ['Default'],
    ...rest,
  };
  return scenarioFromText(JSON.stringify(file, undefined, 2), 'test.json', folder);
}

/** Runs the first policy. `left` has those that Auto Scaling chose, in order, with the second at which it did. */
export async function run(fields: any, options = {}) {
  const scenario = await load(fields);
  const left: any[] = [];
  const onLeave = (instance, cause, now) => left.push({
    ...instance,
    agent: undefined,
    cause,
    name: instance.tags.find(({ key }) => key === 'name')?.value,
    second: (now - scenario.start) / 1000,
    busy: instance.runs.size > 0,
  });
  const outcome = await simulate(scenario, scenario.contenders[0], { onLeave, ...options });
  return { ...outcome, left, names: left.map(({ name }) => name) };
}

/** First instances, each with its name in a tag. */
export function named(instances: Record<string, any>) {
  return Object.entries(instances).map(([name, { tags, ...fields }]) => ({ ...fields, tags: { name, ...tags } }));
}
