import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Seeded chance. */
export class Dice {
  private readonly generator;

  constructor(seed: number) {
    this.generator = xoroshiro128plus(seed);
    // Neighbouring seeds begin alike.
    this.generator.jump();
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
}
