/** The figures and remarks that the terminal and the HTML report both show. */
import { counted } from '../../terminal';
import type { Outcome } from '../model/outcome';
import type { Scenario } from '../model/scenario';
import { formatLength, SECOND } from '../time';
import { assumptionsOf } from './assumptions';
import { demandOf, type Demand } from './demand';

/** What `--json` prints. */
export interface Comparison {
  readonly version: 1;
  readonly simulated: true;
  readonly name: string;
  readonly start: string;
  readonly durationSeconds: number;
  readonly seed: number;
  readonly jobs: number;
  readonly notes: readonly string[];
  readonly assumptions: readonly string[];
  readonly demand: Demand;
  readonly policies: readonly Outcome[];
}

export function comparisonOf(scenario: Scenario, policies: readonly Outcome[]): Comparison {
  return {
    version: 1,
    simulated: true,
    name: scenario.name,
    start: new Date(scenario.start).toISOString(),
    durationSeconds: scenario.duration / SECOND,
    seed: scenario.seed,
    jobs: scenario.arrivals.arrival.length,
    notes: scenario.notes,
    assumptions: assumptionsOf(scenario),
    demand: demandOf(scenario),
    policies,
  };
}

export function figure(value: number, digits = 0): string {
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** To the second. */
export const time = (seconds: number) => formatLength(Math.round(seconds) * SECOND);

/** The price of a policy, against the first. */
export function hoursChange(outcome: Outcome, first: Outcome): string {
  if (outcome === first || first.instanceHours === 0) return '-';
  const change = outcome.instanceHours / first.instanceHours - 1;
  return change.toLocaleString('en-US', { style: 'percent', signDisplay: 'exceptZero', minimumFractionDigits: 1 });
}

function refreshResult({ refreshes: { started, completed, failed } }: Outcome): string {
  if (started === 0) return '-';
  if (started > 1) return `${completed} of ${started} finished`;
  return completed ? 'finished' : failed ? 'failed' : 'unfinished';
}

/** How to fill each column of a table, by its title. */
export type Columns = Record<string, (outcome: Outcome, first: Outcome) => string>;

export const MAIN_COLUMNS: Columns = {
  Policy: ({ name }) => name,
  'Jobs killed': ({ jobsKilled }) => figure(jobsKilled),
  'Jobs refused': ({ jobsRefused }) => figure(jobsRefused),
  'Instance hours': ({ instanceHours }) => figure(instanceHours),
  'vs first': hoursChange,
  'Longest stall': ({ longestStallSeconds }) => time(longestStallSeconds),
  Refresh: refreshResult,
};

export const DETAIL_COLUMNS: Columns = {
  Policy: ({ name }) => name,
  'Work lost': ({ workLostHours }) => `${figure(workLostHours, 1)} h`,
  'Longest drain': ({ longestDrainSeconds }) => time(longestDrainSeconds),
  'Mean wait': ({ meanWaitSeconds }) => time(meanWaitSeconds),
  'Jobs finished': ({ jobsFinished }) => figure(jobsFinished),
  Launches: ({ launches }) => figure(launches),
};

export function rowsOf(columns: Columns, { policies }: Comparison): string[][] {
  return policies.map((outcome) => Object.values(columns).map((cellOf) => cellOf(outcome, policies[0])));
}

export function headline({ jobs, durationSeconds, seed }: Comparison): string {
  return `Simulated: ${counted(jobs, 'job')} over ${time(durationSeconds)}, seed ${seed}`;
}

export function describeDemand({ demand }: Comparison): string {
  return `The jobs alone fill ${figure(demand.instanceHours)} instance hours. `
    + `Their median is ${time(demand.medianJobSeconds)}, and their 95th percentile ${time(demand.p95JobSeconds)}.`;
}

function remarksOn({ refreshes, drainsTimedOut, jobsStillQueued, notes }: Outcome, jobs: number): string[] {
  const { started, completed, failed } = refreshes;
  const unfinished = started - completed - failed;
  const some = (count: number) => counted(count, 'instance refresh', 'instance refreshes');
  return [
    failed > 0 && `${some(failed)} failed, after an hour in which no instance could go.`,
    unfinished > 0 && `${some(unfinished)} did not finish before the next one or the end of the run.`,
    drainsTimedOut > 0 && `${counted(drainsTimedOut, 'drain')} timed out.`,
    // A backlog means that fewer hours bought less work.
    jobsStillQueued > jobs / 100 && `The run ended with ${counted(jobsStillQueued, 'job')} in the queue.`,
    ...notes,
  ].filter((remark) => remark !== false);
}

/** What the tables do not show, and could change how they are read. */
export function remarksOf({ notes, policies, jobs }: Comparison): string[] {
  const named = (outcome: Outcome) => remarksOn(outcome, jobs).map((remark) => `${outcome.name}: ${remark}`);
  return [...notes, ...policies.flatMap(named)];
}
