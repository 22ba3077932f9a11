import { readFileSync } from 'node:fs';
import * as path from 'node:path';
import { parse } from 'yaml';
import { runCli } from '../cli/run-cli';
import { folder, run } from './harness';

const ROOT = path.join(__dirname, '..', '..');
const read = (...parts: string[]) => readFileSync(path.resolve(ROOT, ...parts), 'utf8');
const shipped = (name: string) => path.join(ROOT, 'examples', 'scenarios', `${name}.yaml`);

/** The cells of the first table that a run prints, without its header. */
const tableOf = (stdout: string) => stdout.split('\n\n')[1].split('\n').slice(1).map((line) => line.split(/ {2,}/));

test.each([
  ['ci-week', 1.03, 'simulated-week.svg'],
  ['ci-week-4', 1.03, ''],
  ['ci-week-16', 0.85, 'simulated-week-16.svg'],
])('in %s the recipe loses nothing, for at most %d of the hours of protection, as the docs say', async (name, most, plot) => {
  const rows = tableOf((await runCli(['simulate', shipped(name), '--plot', 'week.svg'], { cwd: folder })).stdout);
  const [, protection, recipe] = rows.map(([, killed, refused, hours, , stall, refresh]) => (
    { killed, refused, stall, refresh, hours: Number(hours.replace(',', '')) }
  ));
  expect(recipe).toMatchObject({ killed: '0', refused: '0', stall: '0s', refresh: 'finished' });
  expect(recipe.hours / protection.hours).toBeLessThan(most);
  expect(read('docs', 'comparison.md')).toContain(rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n'));
  if (plot) expect(read(folder, 'week.svg')).toBe(read('docs', plot));
});

describe('with several jobs an instance, as the load falls', () => {
  const RECIPE = parse(read(shipped('ci-week'))).policies.at(-1);
  const evening = (perInstance: number, placement: string, policy: object) => run({
    duration: '6h',
    seed: perInstance,
    scaling: { targetUtilization: 70 },
    jobs: {
      count: 120 * perInstance,
      duration: { median: '12m', p95: '1h' },
      byHour: [10, 10, 5, 3, 2, ...Array(19).fill(2)],
      perInstance,
      placement,
    },
    events: [{ at: '1h', instanceRefresh: {} }],
    policies: [policy],
  });

  const cases = [4, 8, 16].flatMap((slots) => ['spread', 'random', 'pack'].map((by) => [slots, by] as const));
  test.each(cases)('the recipe never stalls at %i jobs, placed by %s', async (slots, placement) => {
    const outcome = await evening(slots, placement, RECIPE);
    expect(outcome).toMatchObject({ longestStallSeconds: 0, jobsKilled: 0, jobsRefused: 0 });
    expect(outcome.terminations.SCALE_IN).toBeGreaterThan(5);
  });

  test('a rule that protects every leased instance stalls for over an hour', async () => {
    const outcome = await evening(16, 'spread', { ...RECIPE, protect: ['leased'] });
    expect(outcome.longestStallSeconds).toBeGreaterThan(3600);
  });
});
