import { isCertain, type Hold } from './protections';
import { byPreference, byPreferenceThenId, type Ranked } from './ranking';
import type { Candidate } from './request';

export interface Entry extends Candidate, Ranked {
  readonly offered: boolean;
  readonly weight: number;
  readonly hold: Hold | undefined;
  /** Where it stands among those that the rules want gone; -1 for the rest. */
  place: number;
}

export const totalWeight = (entries: readonly Entry[]) => entries.reduce((sum, entry) => sum + entry.weight, 0);

/** The instances of one zone and purchase option, and those of them taken so far. */
export class Pool {
  public asked = 0;
  public readonly taken: Entry[] = [];
  private readonly held: Entry[] = [];
  /** Eligible and not yet looked at, best last. Sorted on first use: most pools of a large fleet give nothing. */
  private queue: Entry[] = [];
  private sorted = false;
  /** Eligible, but too heavy for the room that was left; best first. */
  private passedOver: Entry[] = [];

  constructor(public readonly zone: string, public readonly market: string) {}

  public add(entry: Entry): void {
    (entry.hold ? this.held : this.queue).push(entry);
  }

  /** How many are eligible and not yet taken. */
  public get left(): number {
    return this.queue.length + this.passedOver.length;
  }

  /** The best that fits in `room`. Room must not grow from one call to the next unless `rewind` comes between. */
  public take(room: number): Entry | undefined {
    if (!this.sorted) this.queue.sort(byPreferenceThenId).reverse();
    this.sorted = true;
    for (let entry = this.queue.pop(); entry; entry = this.queue.pop()) {
      (entry.weight <= room ? this.taken : this.passedOver).push(entry);
      if (entry.weight <= room) return entry;
    }
    return undefined;
  }

  public rewind(): void {
    this.queue = this.queue.concat(this.passedOver.reverse());
    this.passedOver = [];
  }

  /** Takes the best that fit in what was asked of this pool, or the single best if none does. */
  public fill(): void {
    let room = this.asked;
    while (room > 0) room -= this.take(room)?.weight ?? room;
    this.rewind();
    if (this.asked > 0 && this.taken.length === 0) this.take(Infinity);
  }

  /**
   * After `fill`: the capacity that another zone may give in this pool's place.
   * If an instance's protections could not be read, it stays, and no instance in another zone goes in its place.
   */
  public get shortfall(): number {
    const inDoubt = this.held.filter((entry) => !isCertain(entry.hold!));
    return Math.max(0, this.asked - totalWeight(this.taken) - totalWeight(this.queue) - totalWeight(inDoubt));
  }

  /** Those taken that go whatever the tie-break. */
  public get certain(): Entry[] {
    const next = this.queue[this.queue.length - 1];
    return next ? this.taken.filter((entry) => byPreference(entry, next) < 0) : this.taken;
  }

  public get tiedForBest(): Entry[] {
    const [best] = this.taken;
    return best ? this.taken.concat(this.queue.filter((entry) => byPreference(entry, best) === 0).reverse()) : [];
  }

  public get unread(): Entry[] {
    return this.held.filter((entry) => entry.hold?.unread);
  }

  /** The unread instances that, if they may go, would change what this pool gives of what it was asked. */
  public contenders(order: typeof byPreferenceThenId): Entry[] {
    if (this.asked === 0) return [];
    if (totalWeight(this.taken) !== this.asked) return this.unread;
    const worst = this.taken.reduce((a, b) => (order(a, b) > 0 ? a : b));
    return this.unread.filter((entry) => order(entry, worst) <= 0);
  }
}

/** Pools by zone and purchase option, made on demand. */
export class Pools {
  private readonly byMarket = new Map<string, Map<string, Pool>>();

  public of({ zone, market }: Pick<Candidate, 'zone' | 'market'>): Pool {
    return this.byMarket.get(market)?.get(zone) ?? this.add(new Pool(zone, market));
  }

  public get markets(): string[] {
    return [...this.byMarket.keys()];
  }

  public in(market: string): Pool[] {
    return [...this.byMarket.get(market)?.values() ?? []];
  }

  public get all(): Pool[] {
    return this.markets.flatMap((market) => this.in(market));
  }

  private add(pool: Pool): Pool {
    this.byMarket.getOrInsert(pool.market, new Map()).set(pool.zone, pool);
    return pool;
  }
}
