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
  public hints: Hints;
  private readonly startedAt: number;
  private idleSince: number;
  private writtenAt: number;
  private isWriteDue = false;
  private gateClosedAt = Infinity;

  /** `onHints` hears of each write of the hints. Without it none is made, which saves time if nothing reads them. */
  constructor(
    private readonly clock: Clock,
    private readonly instance: Instance,
    private readonly workload: Workload,
    private readonly onHints?: (instance: Instance) => void,
  ) {
    this.startedAt = this.idleSince = this.writtenAt = clock.now;
    this.hints = { jobs: 0, idleSince: clock.now };
  }

  /** It gives up its lease in the table on the first turn that finds the gate closed and no job. */
  public get holdsLease(): boolean {
    return this.instance.runs.size > 0 || this.clock.now < this.turnFrom(Math.max(this.gateClosedAt, this.idleSince));
  }

  /** A job has started or ended. */
  public noteChange(): void {
    const { clock, instance, onHints } = this;
    if (instance.runs.size === 0) this.idleSince = clock.now;
    if (this.isWriteDue || !onHints) return;
    this.isWriteDue = true;
    clock.at(this.turnFrom(Math.max(clock.now, this.writtenAt + AGENT_SECONDS.hint * SECOND)), () => {
      this.hints = { jobs: instance.runs.size, idleSince: this.idleSince };
      this.writtenAt = clock.now;
      this.isWriteDue = false;
      onHints(instance);
    });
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

  /** The first turn at or after `time`. */
  private turnFrom(time: number): number {
    const turn = AGENT_SECONDS.turn * SECOND;
    return this.startedAt + Math.ceil((time - this.startedAt) / turn) * turn;
  }
}
