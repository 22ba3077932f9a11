import type { Jobs } from '../model/scenario';
import { seededRandom, type Random } from '../random';
import { HOUR, SECOND } from '../time';
import type { Reject } from './fields';
import type { JobsEntry, ScenarioFile } from './schema';

/** The 95th percentile of the standard normal distribution. */
const Z_95 = 1.6448536269514722;

const normal = (random: Random) => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

export const drawCpu = ({ cpu }: JobsEntry, random: Random) => Math.round(cpu.min + random() * (cpu.max - cpu.min));

/** The run, cut at each full hour of the UTC clock, with each piece's share of the jobs. */
function hoursOf({ jobs, duration }: ScenarioFile, start: number) {
  const hours = [];
  for (let from = start; from < start + duration;) {
    const to = Math.min((Math.floor(from / HOUR) + 1) * HOUR, start + duration);
    const date = new Date(from);
    const rate = (jobs.byHour?.[date.getUTCHours()] ?? 1) * (jobs.byWeekday?.[(date.getUTCDay() + 6) % 7] ?? 1);
    if (rate > 0) hours.push({ from, to, share: rate * (to - from) });
    from = to;
  }
  return hours;
}

/** Exactly `count` jobs that arrive independently of one another, with log-normal durations. */
export function generateJobs(file: ScenarioFile, start: number, reject: Reject): Jobs {
  const { count = 0, duration: { median = 0, p95 = median, max = Infinity } = {} } = file.jobs;
  const random = seededRandom(file.seed, 'arrivals');
  const hours = hoursOf(file, start);
  const total = hours.reduce((sum, { share }) => sum + share, 0);
  if (count > 0 && !(total > 0 && total < Infinity)) reject(['jobs'], 'has byHour and byWeekday that leave no hour for jobs to arrive in', 'Give an hour of the run a weight above 0');

  let [hour, before] = [0, 0];
  const arrival = new Float64Array(count).map(() => random() * total).sort().map((point) => {
    while (hour < hours.length - 1 && point >= before + hours[hour].share) before += hours[hour++].share;
    const { from, to, share } = hours[hour];
    return Math.min(to - 1, from + Math.floor((to - from) * (point - before) / share));
  });
  const spread = Math.log(p95 / median) / Z_95;
  return {
    arrival,
    duration: arrival.map(() =>
      Math.min(max, Math.max(1, Math.round((median * Math.exp(spread * normal(random))) / SECOND)) * SECOND)),
    cpu: arrival.map(() => drawCpu(file.jobs, random)),
  };
}
