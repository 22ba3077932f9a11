import { AGENT_SECONDS } from '../../../src/core/lease-item';
import { SECOND } from '../time';
import type { Clock } from './clock';
import type { Instance } from './instance';
import type { Workload } from './workload';

/** What the agent last wrote to the table about its instance. */
export interface Hints {
  readonly jobs: number;
  readonly idleSince: number;
}

/**
 * The lease agent of one instance. It works in turns, so it learns of everything a little late:
 * the table shows a job only after the next write, and the gate closes only after the next read.
 */
export class LeaseAgent {
  private readonly startedAt: number;
  /** What the agent would write now. */
  private jobs = 0;
  private idleSince: number;
  private written: Hints;
  private writtenAt: number;
  /** Writes outnumber all other events, so they stay off the clock: `catchUp` makes the one whose time has passed. */
  private nextWriteAt = Infinity;
  private gateClosedAt = Infinity;

  constructor(private readonly clock: Clock, private readonly instance: Instance, private readonly workload: Workload) {
    this.startedAt = this.idleSince = this.writtenAt = clock.now;
    this.written = { jobs: 0, idleSince: clock.now };
  }

  public get hints(): Hints {
    this.catchUp();
    return this.written;
  }

  /** A change has yet to reach the table. */
  public get isWriteDue(): boolean {
    this.catchUp();
    return this.nextWriteAt < Infinity;
  }

  /** It gives up its lease in the table on the first turn that finds the gate closed and no job. */
  public get holdsLease(): boolean {
    return this.instance.runs.size > 0 || this.clock.now < this.turnFrom(Math.max(this.gateClosedAt, this.idleSince));
  }

  /** A job has started or ended. */
  public noteChange(): void {
    const { now } = this.clock;
    if (!this.isWriteDue) this.nextWriteAt = this.turnFrom(Math.max(now, this.writtenAt + AGENT_SECONDS.hint * SECOND));
    this.jobs = this.instance.runs.size;
    if (this.jobs === 0) this.idleSince = now;
  }

  /**
   * The hook has set the cordon, and at worst the agent has just read the table. Once it reads again, it runs the stop
   * command, during which jobs still start, and then closes the gate. `stopTime` is undefined if there is no command.
   */
  public cordon(stopTime: number | undefined): void {
    if (this.gateClosedAt < Infinity) return;
    this.gateClosedAt = this.turnFrom(this.clock.now + AGENT_SECONDS.read * SECOND) + (stopTime ?? 0);
    this.clock.at(this.gateClosedAt, () => {
      if (stopTime === undefined) this.workload.refuseJobs(this.instance);
      else this.workload.stopWorker(this.instance);
    });
  }

  private catchUp(): void {
    if (this.clock.now <= this.nextWriteAt) return;
    this.written = { jobs: this.jobs, idleSince: this.idleSince };
    this.writtenAt = this.nextWriteAt;
    this.nextWriteAt = Infinity;
  }

  /** The first turn at or after `time`. */
  private turnFrom(time: number): number {
    const turn = AGENT_SECONDS.turn * SECOND;
    return this.startedAt + Math.ceil((time - this.startedAt) / turn) * turn;
  }
}
