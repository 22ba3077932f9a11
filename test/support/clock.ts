import { setImmediate as nextTick } from 'node:timers/promises';

/**
 * The virtual clock of all tests. Time moves only in `run`, from one timer to the next, so a test repeats exactly.
 * Lengths are seconds, and instants are milliseconds since the epoch.
 */
export class VirtualClock {
  public now: number;
  /** Latest first. */
  private readonly timers: Array<{ at: number; fire: () => unknown }> = [];
  private readonly held = new Set<Promise<unknown>>();
  private readonly failures: unknown[] = [];

  constructor(private readonly origin = Math.ceil(Date.now() / 60_000) * 60_000) {
    this.now = origin;
  }

  /** How much time has passed. */
  public get seconds(): number {
    return (this.now - this.origin) / 1000;
  }

  /** Does `work` later. Time stands still until it is done, so it must not sleep. If it throws, so does `run`. */
  public after(seconds: number, work: () => unknown): void {
    const at = this.now + Math.round(seconds * 1000);
    let [low, high] = [0, this.timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = this.timers[middle].at > at ? [middle + 1, high] : [low, middle];
    }
    this.timers.splice(low, 0, { at, fire: work });
  }

  public sleep(seconds: number): Promise<void> {
    return new Promise((resolve) => this.after(seconds, resolve));
  }

  /** Starts a task later, which may sleep and goes on beside the rest. If it throws, so does `run`. */
  public start(seconds: number, task: () => unknown): void {
    this.sleep(seconds).then(task).catch((error) => this.failures.push(error));
  }

  /** For a task that awaits something real, such as a socket: time stands still until that settles. */
  public hold<Result>(real: Promise<Result>): Promise<Result> {
    const settled: Promise<unknown> = real.catch(() => {}).then(() => this.held.delete(settled));
    this.held.add(settled);
    return real;
  }

  /** Lets time pass, or less of it if `until` comes true. */
  public async run(seconds: number, until = () => false): Promise<void> {
    const end = this.now + seconds * 1000;
    for (await this.untilAllSleep(); !until(); await this.untilAllSleep()) {
      if ((this.timers.at(-1)?.at ?? Infinity) > end) return void (this.now = end);
      const { at, fire } = this.timers.pop()!;
      this.now = Math.max(this.now, at);
      await fire();
    }
  }

  private async untilAllSleep(): Promise<void> {
    for (await nextTick(); this.held.size > 0; await nextTick()) await Promise.all(this.held);
    if (this.failures.length > 0) throw this.failures[0];
  }
}
