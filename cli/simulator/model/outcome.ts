import { HOUR, SECOND } from '../time';
import type { Contender, Scenario } from './scenario';
import { Simulation, type SimulationOptions } from './simulation';

/** The run is measured in this many equal parts: an hour each, in a week. */
export const PARTS = 168;

const round = (value: number) => Math.round(value * 1000) / 1000;

/** What `--json` prints for one policy. */
export type Outcome = Awaited<ReturnType<typeof simulate>>;

/** Runs one contender to the end. `onProgress` is given the share that is done. */
export async function simulate(
  scenario: Scenario,
  contender: Contender,
  options: SimulationOptions & { onProgress?: (done: number) => Promise<void> } = {},
) {
  const { clock, fleet, workload, group, drainHook, terminations } = new Simulation(scenario, contender, options);
  const series = {
    hours: [] as number[],
    instances: [] as number[],
    jobsKilled: [] as number[],
    jobsWaiting: [] as number[],
  };
  for (let part = 1; part <= PARTS; part++) {
    const [from, paid] = [clock.now, fleet.timePaid];
    await clock.runUntil(scenario.start + Math.round((scenario.duration * part) / PARTS));
    series.hours.push(round((clock.now - scenario.start) / HOUR));
    series.instances.push(round((fleet.timePaid - paid) / (clock.now - from)));
    series.jobsKilled.push(workload.killed);
    series.jobsWaiting.push(workload.takeLongestQueue());
    await options.onProgress?.(part / PARTS);
  }
  return {
    name: contender.name,
    jobsKilled: workload.killed,
    jobsRefused: workload.refused,
    workLostHours: round(workload.workLost / HOUR),
    instanceHours: round(fleet.timePaid / HOUR),
    longestStallSeconds: group.stalls.longest / SECOND,
    longestDrainSeconds: (drainHook?.longest ?? 0) / SECOND,
    meanWaitSeconds: round(workload.meanWait / SECOND),
    jobsFinished: workload.finished,
    jobsUnfinished: workload.running + workload.waiting,
    jobsStillQueued: workload.waiting,
    launches: fleet.launches,
    terminations,
    drainsTimedOut: drainHook?.timedOut ?? 0,
    refreshes: group.refreshes,
    notes: contender.notes,
    series,
  };
}
