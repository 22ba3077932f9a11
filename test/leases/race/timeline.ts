import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export const START = Date.UTC(2027, 0, 1);

/** Virtual time and chance. Tasks take turns in the order in which their sleeps end, so a seed always gives the same interleaving. */
export class Timeline {
  public now = START;
  private readonly generator;
  private readonly due: Array<{ at: number; wake(): unknown }> = [];
  private failure?: unknown;

  constructor(seed: number) {
    this.generator = xoroshiro128plus(seed);
    // Neighbouring seeds begin alike.
    this.generator.jump();
  }

  /** Seconds since the start. */
  public get seconds(): number {
    return (this.now - START) / 1000;
  }

  public between(least: number, most: number): number {
    return least + uniformFloat64(this.generator) * (most - least);
  }

  public chance(probability: number): boolean {
    return this.between(0, 1) < probability;
  }

  public pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.between(0, items.length))];
  }

  /** Does `work` after a while, with every task held still until it is done. */
  public after<Result>(seconds: number, work: () => Result | Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const at = this.now + Math.round(seconds * 1000);
      this.due.splice(this.due.findLastIndex((other) => other.at <= at) + 1, 0, { at, wake: () => (async () => work())().then(resolve, reject) });
    });
  }

  public sleep(seconds: number): Promise<void> {
    return this.after(seconds, () => {});
  }

  public start(seconds: number, task: () => unknown): void {
    this.sleep(seconds).then(task).catch((error) => this.failure ??= error);
  }

  /** Runs until nothing is left to do, or for at most this long. */
  public async run(seconds: number): Promise<void> {
    while (this.due.length > 0 && this.seconds < seconds) {
      const { at, wake } = this.due.shift()!;
      this.now = at;
      await wake();
      await new Promise(setImmediate);
      if (this.failure) throw this.failure;
    }
  }
}
