import { seededRandom } from '../random';
import type { Clock } from './clock';
import { FreeSlots } from './free-slots';
import type { Instance, Run } from './instance';
import type { Jobs, Scenario } from './scenario';

/** The queue, and the jobs on each instance. A worker takes jobs until it stops, whatever Auto Scaling decides. */
export class Workload {
  public arrived = 0;
  public running = 0;
  public finished = 0;
  public killed = 0;
  public refused = 0;
  /** The time that killed jobs had run. */
  public workLost = 0;
  private readonly jobs: Jobs;
  private readonly free: FreeSlots;
  /** The first job that has never started. */
  private next = 0;
  /** Killed jobs, which go ahead of the queue. */
  private readonly retries: number[] = [];
  private firstWaits = 0;
  private longestQueue = 0;

  /** `changed` hears of every job that starts or ends. */
  constructor(
    private readonly clock: Clock,
    private readonly scenario: Scenario,
    private readonly changed: (instance: Instance) => void,
  ) {
    this.jobs = scenario.arrivals;
    this.free = new FreeSlots(scenario.jobs.placement, seededRandom(scenario.seed, 'placement'));
    this.awaitArrival();
  }

  public get waiting(): number {
    return this.arrived - this.next + this.retries.length;
  }

  /** From arrival to first start. A job that has not started counts with its wait so far. */
  public get meanWait(): number {
    const soFar = this.jobs.arrival
      .subarray(this.next, this.arrived)
      .reduce((sum, arrival) => sum + this.clock.now - arrival, 0);
    return this.arrived === 0 ? 0 : (this.firstWaits + soFar) / this.arrived;
  }

  /** The instance's CPU utilization, in percent. */
  public cpuOf(instance: Instance): number {
    return instance.cpuInUse / (1000 * this.slotsOf(instance));
  }

  /** The most jobs that waited at once since this was last called. */
  public takeLongestQueue(): number {
    const longest = this.longestQueue;
    this.longestQueue = this.waiting;
    return longest;
  }

  public open(instance: Instance): void {
    this.free.update(instance, true);
    this.dispatch();
  }

  public stopWorker(instance: Instance): void {
    instance.worker = 'stopped';
    this.free.update(instance, false);
  }

  /** The worker has not been told to stop, and finds out when its next job is refused. */
  public refuseJobs(instance: Instance): void {
    if (instance.worker === 'working') instance.worker = 'refusing';
  }

  /** The instance is gone, and its jobs with it. */
  public kill(instance: Instance): void {
    this.stopWorker(instance);
    for (const { job, startedAt } of instance.runs) {
      this.running--;
      this.killed++;
      this.workLost += this.clock.now - startedAt;
      if (this.scenario.jobs.retry) this.retries.push(job);
    }
    instance.runs.clear();
    this.dispatch();
  }

  private slotsOf({ weight }: Instance): number {
    return weight * this.scenario.jobs.perInstance;
  }

  private awaitArrival(): void {
    if (this.arrived === this.jobs.arrival.length) return;
    this.clock.at(this.jobs.arrival[this.arrived], () => {
      this.arrived++;
      this.dispatch();
      this.awaitArrival();
    });
  }

  private dispatch(): void {
    while (this.waiting > 0 && this.free.any) {
      const instance = this.free.choose();
      if (instance.worker === 'refusing') {
        // The job keeps its place in the queue.
        this.refused++;
        this.stopWorker(instance);
        continue;
      }
      if (this.retries.length === 0) this.firstWaits += this.clock.now - this.jobs.arrival[this.next];
      this.start(instance, { job: this.retries.pop() ?? this.next++, startedAt: this.clock.now });
    }
    this.longestQueue = Math.max(this.longestQueue, this.waiting);
  }

  private start(instance: Instance, run: Run): void {
    const cpu = Math.round(1000 * this.jobs.cpu[run.job]);
    instance.runs.add(run);
    instance.cpuInUse += cpu;
    this.running++;
    this.update(instance);
    this.clock.after(this.jobs.duration[run.job], () => {
      if (!instance.runs.delete(run)) return;
      instance.cpuInUse -= cpu;
      this.running--;
      this.finished++;
      this.update(instance);
      this.dispatch();
    });
  }

  private update(instance: Instance): void {
    this.free.update(instance, instance.worker !== 'stopped' && instance.runs.size < this.slotsOf(instance));
    this.changed(instance);
  }
}
