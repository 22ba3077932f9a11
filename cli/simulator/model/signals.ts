/** The facts that the handlers' readers would read, taken from the model. */
import { lookBackOf } from '../../../src/core/metric-window';
import { describeSignal, type Fact, type MetricSettings, type SignalSettings } from '../../../src/core/signal-settings';
import { SPOT } from '../../../src/core/request';
import { holdFact, tagFact } from '../../../src/core/tags';
import { SECOND } from '../time';
import type { Clock } from './clock';
import type { Instance } from './instance';
import type { Contender, Quantity } from './scenario';

export const STATISTICS = ['Average', 'Minimum', 'Maximum'];

/** The signal comes from the hints of the lease agent. */
export const isFromAgent = ({ kind }: SignalSettings) => kind === 'leases' || kind === 'idleTime';

/** What a signal that measures load stands for. Undefined if the scenario has to say. */
export function quantityOf(signal: SignalSettings, standsFor: Contender['standsFor']): Quantity | undefined {
  const isCpu = signal.kind === 'metric' && signal.namespace === 'AWS/EC2' && signal.name === 'CPUUtilization';
  const isJobs = signal.kind === 'ecsTasks' || isFromAgent(signal);
  return standsFor.get(describeSignal(signal)) ?? (isCpu ? 'cpu' : isJobs ? 'jobs' : undefined);
}

export function signalsOfContender({ rules, drain }: Pick<Contender, 'rules' | 'drain'>): SignalSettings[] {
  return [
    ...(rules?.signals ?? []),
    ...(drain?.steps.flatMap((step) => (step.kind === 'awaitSignal' ? [step.signal] : [])) ?? []),
  ];
}

function statisticOf(
  { loads }: Instance,
  quantity: Quantity,
  statistic: string,
  from: number,
  to: number,
): number | undefined {
  let [sum, time, min, max] = [0, 0, Infinity, -Infinity];
  for (let n = 0; n < loads.length; n++) {
    const span = Math.min(to, loads[n + 1]?.since ?? to) - Math.max(from, loads[n].since);
    if (span <= 0) continue;
    const value = loads[n][quantity];
    sum += value * span;
    time += span;
    min = Math.min(min, value);
    max = Math.max(max, value);
  }
  if (time === 0) return undefined;
  return statistic === 'Average' ? sum / time : statistic === 'Minimum' ? min : max;
}

export class Signals {
  /** How far back a datapoint can reach. */
  private readonly memory: number;

  constructor(
    private readonly clock: Clock,
    private readonly contender: Contender,
    private readonly metricDelay: number,
  ) {
    const metrics = signalsOfContender(contender).filter((signal) => signal.kind === 'metric');
    this.memory = Math.max(0, ...metrics.map(lookBackOf)) * SECOND;
  }

  /** Notes the instance's load from now on. */
  public record({ loads, runs }: Instance, cpu: number): void {
    const { now } = this.clock;
    loads.push({ since: now, cpu, jobs: runs.size });
    // Half at a time, so that a busy instance does not pay for its whole history at each job.
    const half = Math.floor(loads.length / 2);
    if (loads[half].since <= now - this.memory) loads.splice(0, half);
  }

  /** When the newest datapoint that the reader would find begins. CloudWatch has it some time after its period ends. */
  public newestDatapoint(signal: MetricSettings): number | undefined {
    const [{ now }, period] = [this.clock, signal.period * SECOND];
    const from = (Math.floor((now - this.metricDelay) / period) - 1) * period;
    return from >= now - lookBackOf(signal) * SECOND ? from : undefined;
  }

  /** Reads one signal as of now. */
  public reader(signal: SignalSettings): (instance: Instance) => Fact {
    const { now } = this.clock;
    const quantity = quantityOf(signal, this.contender.standsFor)!;
    switch (signal.kind) {
      case 'age':
        return ({ launchedAt }) => (now - launchedAt) / SECOND;
      case 'tag':
        return ({ tags }) => tagFact(signal, tags);
      case 'hold':
        return ({ tags }) => (tags.length === 0 ? 0 : holdFact(signal, tags, now));
      case 'spot':
        return ({ market }) => Number(market === SPOT);
      case 'leases':
        return ({ agent }) => agent?.hints.jobs ?? 'missing';
      case 'idleTime':
        return ({ agent }) => {
          if (!agent) return 'missing';
          return agent.hints.jobs > 0 ? 0 : (now - agent.hints.idleSince) / SECOND;
        };
      case 'metric': {
        const from = this.newestDatapoint(signal);
        const missing = signal.ifMissing ?? 'missing';
        if (from === undefined) return () => missing;
        const to = from + signal.period * SECOND;
        return (instance) => statisticOf(instance, quantity, signal.statistic, from, to) ?? missing;
      }
      default:
        return quantity === 'jobs' ? ({ runs }) => runs.size : ({ loads }) => loads[loads.length - 1].cpu;
    }
  }
}
