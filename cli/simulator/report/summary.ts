/** The figures and remarks that the terminal and the HTML report both show. */
import { counted } from '../../terminal';
import type { Outcome } from '../model/outcome';
import type { Scenario } from '../model/scenario';
import { formatLength, SECOND } from '../time';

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
  readonly policies: readonly Outcome[];
}

export function comparisonOf({ name, start, duration, seed, arrivals, notes }: Scenario, policies: readonly Outcome[]): Comparison {
  const jobs = arrivals.arrival.length;
  return { version: 1, simulated: true, name, start: new Date(start).toISOString(), durationSeconds: duration / SECOND, seed, jobs, notes, policies };
}

export const figure = (value: number, digits = 0) => value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
const refreshes = (count: number) => counted(count, 'instance refresh', 'instance refreshes');
const time = (seconds: number) => formatLength(seconds * SECOND);

/** The price of a policy, against the first. */
export function hoursChange({ instanceHours }: Outcome, first: Outcome): string {
  if (first.instanceHours === 0) return '-';
  return (instanceHours / first.instanceHours - 1).toLocaleString('en-US', { style: 'percent', signDisplay: 'exceptZero', minimumFractionDigits: 1 });
}

export const COLUMNS = ['Policy', 'Jobs killed', 'Work lost', 'Instance hours', 'vs first', 'Longest stall', 'Longest drain', 'Mean wait'];

export function rowsOf({ policies }: Comparison): string[][] {
  return policies.map((outcome, n) => [
    outcome.name,
    figure(outcome.jobsKilled),
    `${figure(outcome.workLostHours, 1)} h`,
    figure(outcome.instanceHours),
    n === 0 ? '-' : hoursChange(outcome, policies[0]),
    time(outcome.longestStallSeconds),
    time(outcome.longestDrainSeconds),
    time(outcome.meanWaitSeconds),
  ]);
}

export const headline = ({ jobs, durationSeconds, seed }: Comparison) => `Simulated: ${counted(jobs, 'job')} over ${time(durationSeconds)}, seed ${seed}`;

/** What the table does not show, and could change how it is read. */
export function remarksOf({ notes, policies, jobs }: Comparison): string[] {
  return notes.concat(policies.flatMap(({ name, refreshes: { started, completed, failed }, drainsTimedOut, jobsStillQueued, notes: own }) => [
    failed > 0 && `${refreshes(failed)} failed, after an hour in which no instance could go.`,
    started > completed + failed && `${refreshes(started - completed - failed)} did not finish before the next one or the end of the run.`,
    drainsTimedOut > 0 && `${counted(drainsTimedOut, 'drain')} timed out.`,
    // A backlog means that fewer hours bought less work.
    jobsStillQueued > jobs / 100 && `The run ended with ${counted(jobsStillQueued, 'job')} in the queue.`,
    ...own,
  ].filter(Boolean).map((remark) => `${name}: ${remark}`)));
}
