import { Heap } from 'heap-js';

type Action = () => void | Promise<void>;

interface Appointment {
  readonly time: number;
  readonly order: number;
  readonly action: Action;
}

/**
 * Virtual time, in milliseconds since the epoch.
 * Actions due at the same instant run in the order in which they were set.
 */
export class Clock {
  private readonly due = new Heap<Appointment>((a, b) => a.time - b.time || a.order - b.order);
  /** The one that was set last is often the next to run, and then need not pass through the heap. */
  private newest?: Appointment;
  private order = 0;

  constructor(public now: number) {}

  public at(time: number, action: Action): void {
    if (this.newest) this.due.add(this.newest);
    this.newest = { time, order: this.order++, action };
  }

  public after(delay: number, action: Action): void {
    this.at(this.now + delay, action);
  }

  /** Now, and then at each interval. */
  public every(interval: number, action: () => void): void {
    const repeat = () => {
      action();
      this.after(interval, repeat);
    };
    this.after(0, repeat);
  }

  /** Runs all that is due before `end`. Time stands still while an action is awaited. */
  public async runUntil(end: number): Promise<void> {
    while (Math.min(this.newest?.time ?? end, this.due.peek()?.time ?? end) < end) {
      const { time, action } = this.newest ? this.due.pushpop(this.newest) : this.due.pop()!;
      this.newest = undefined;
      this.now = time;
      const running = action();
      if (running) await running;
    }
    this.now = end;
  }
}
