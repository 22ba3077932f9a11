import { expireActions, expiryOf, openActions } from '../stand-in/lifecycle';
import type { StandIn } from '../stand-in/server';

/** A virtual clock, on which timers fire and lifecycle actions time out. */
export class Timeline {
  /** Milliseconds since the epoch. */
  public now = Math.ceil(Date.now() / 60_000) * 60_000;
  private readonly timers: Array<{ at: number; fire: () => unknown }> = [];

  constructor(private readonly world: Pick<StandIn, 'account' | 'now'>) {
    world.now = () => this.now;
  }

  public after(seconds: number, fire: () => unknown): void {
    this.timers.push({ at: this.now + seconds * 1000, fire });
  }

  /** Lets time pass, or less of it if `until` comes true. */
  public async run(seconds: number, until = () => false): Promise<void> {
    const end = this.now + seconds * 1000;
    for (this.notice(); !until(); this.notice()) {
      const due = this.timers.sort((a, b) => a.at - b.at)[0]?.at ?? Infinity;
      this.now = Math.min(end, due, ...openActions(this.world).map(expiryOf));
      expireActions(this.world);
      if (due <= this.now) await this.timers.shift()!.fire();
      else if (this.now === end) return;
    }
  }

  /** Called between timers. */
  protected notice(): void {}
}
