import { PARTS } from '../model/outcome';
import type { Scenario } from '../model/scenario';
import { spreadOf } from '../spread';
import { HOUR, SECOND } from '../time';

export type Demand = ReturnType<typeof demandOf>;

/** What the jobs ask for, whatever the policy: each starts as it arrives and runs once, on instances that are full. */
export function demandOf({ start, duration, arrivals, group, jobs }: Scenario) {
  const partLength = duration / PARTS;
  const jobTime = new Array<number>(PARTS).fill(0);
  arrivals.arrival.forEach((arrival, job) => {
    const [from, to] = [arrival - start, arrival - start + arrivals.duration[job]];
    for (let part = Math.floor(from / partLength); part < PARTS && part * partLength < to; part++) {
      jobTime[part] += Math.min(to, (part + 1) * partLength) - Math.max(from, part * partLength);
    }
  });
  const slots = jobs.perInstance * Math.max(...group.instanceTypes.map(({ weight = 1 }) => weight));
  const round = (value: number) => Number(value.toFixed(3));
  const { median, p95 } = spreadOf(arrivals.duration);
  return {
    medianJobSeconds: median / SECOND,
    p95JobSeconds: p95 / SECOND,
    instanceHours: round(jobTime.reduce((sum, time) => sum + time) / slots / HOUR),
    /** On average, in each part of the run. */
    instances: jobTime.map((time) => round(time / slots / partLength)),
  };
}
