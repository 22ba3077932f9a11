import type { Clock } from './clock';

/** Times in which Auto Scaling wants to terminate an instance, and is given none. */
export class Stalls {
  private readonly since = new Map<string, number>();
  private longestEnded = 0;

  constructor(private readonly clock: Clock) {}

  /** Notes how an attempt went, and returns how long this cause has been refused. */
  public note(cause: string, refused: boolean): number {
    const { now } = this.clock;
    const since = this.since.get(cause) ?? now;
    this.longestEnded = Math.max(this.longestEnded, now - since);
    if (refused) this.since.set(cause, since);
    else this.since.delete(cause);
    return refused ? now - since : 0;
  }

  /** One that has not ended counts with its length so far. */
  public get longest(): number {
    return Math.max(this.longestEnded, ...[...this.since.values()].map((since) => this.clock.now - since));
  }
}
