/** The recipe against scale-in protection: each shipped week and placement, on seeds that nothing was tuned to. */
import { readFileSync } from 'node:fs';
import * as path from 'node:path';
import { parse } from 'yaml';
import { simulate, type Outcome } from '../cli/simulator/model/outcome';
import { scenarioFromText } from '../cli/simulator/scenario/load';
import type { Row } from './measure';

const SEEDS = [101, 102, 103];
/** By scenario, the most that the recipe may cost beside scale-in protection. */
const GOALS = { 'ci-week': 0.03, 'ci-week-4': 0.03, 'ci-week-16': -0.15 };

const percent = (share: number) => `${share > 0 ? '+' : ''}${(100 * share).toFixed(1)}%`;
const total = (all: Outcome[], of: (outcome: Outcome) => number) => all.reduce((sum, one) => sum + of(one), 0);

async function overSeeds(week: object, policy: object): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const seed of SEEDS) {
    const scenario = await scenarioFromText(JSON.stringify({ ...week, seed, policies: [policy] }), 'week', '.');
    outcomes.push(await simulate(scenario, scenario.contenders[0]));
  }
  return outcomes;
}

export async function run(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [name, goal] of Object.entries(GOALS)) {
    const shipped = parse(readFileSync(path.join(__dirname, '..', 'examples', 'scenarios', `${name}.yaml`), 'utf8'));
    const { jobs, policies: [, protection, recipe] } = shipped;
    for (const placement of jobs.perInstance === 1 ? [jobs.placement] : ['spread', 'random', 'pack']) {
      const week = { ...shipped, jobs: { ...jobs, placement } };
      const theirs = await overSeeds(week, protection);
      const ours = await overSeeds(week, recipe);
      const avoiding = await overSeeds(week, { ...recipe, avoid: ['leased'] });
      const hours = (outcomes: Outcome[]) => total(outcomes, ({ instanceHours }) => instanceHours);
      const [extra, extraAvoiding] = [ours, avoiding].map((outcomes) => hours(outcomes) / hours(theirs) - 1);
      const isFlawless = total(ours, (one) => one.jobsKilled + one.jobsRefused + one.longestStallSeconds) === 0;
      rows.push({
        work: `simulated ${name}, ${placement}: hours beside scale-in protection`,
        result: [
          `${percent(extra)} (${percent(extraAvoiding)} with avoid)`,
          isFlawless ? 'no kill, refusal or stall' : 'a kill, a refusal or a stall',
          `protection finished ${total(theirs, ({ refreshes }) => refreshes.completed)} of ${SEEDS.length} refreshes`,
        ].join('; '),
        ...(placement === jobs.placement && { goal: `at most ${percent(goal)}`, met: isFlawless && extra <= goal }),
      });
    }
  }
  return rows;
}
