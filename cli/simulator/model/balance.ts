import { ON_DEMAND, SPOT } from '../../../src/core/request';
import type { GroupEntry } from '../scenario/schema';

export interface Place {
  readonly zone: string;
  readonly market: string;
}

/** A group's capacity by zone and purchase option, and where the next change has to fall to keep both in proportion. */
export class Balance {
  public total = 0;
  private onDemand = 0;
  private readonly byZone = new Map<string, number>();

  constructor(private readonly group: Pick<GroupEntry, 'onDemandBaseCapacity' | 'onDemandPercentageAboveBaseCapacity'>) {}

  public copy(): Balance {
    return Object.assign(new Balance(this.group), { total: this.total, onDemand: this.onDemand, byZone: new Map(this.byZone) });
  }

  public add({ zone, market }: Place, capacity: number): void {
    this.total += capacity;
    if (market === ON_DEMAND) this.onDemand += capacity;
    this.byZone.set(zone, this.inZone(zone) + capacity);
  }

  public inZone(zone: string): number {
    return this.byZone.get(zone) ?? 0;
  }

  public get marketToGrow(): string {
    return this.onDemand < this.onDemandShare(this.total + 1) ? ON_DEMAND : SPOT;
  }

  /** Of the places that have something to give: the purchase option that keeps the ratio, and then the fullest zones. */
  public toCut<Pool extends Place>(pools: readonly Pool[]): Pool[] {
    const market = this.onDemand > this.onDemandShare(this.total - 1) ? ON_DEMAND : SPOT;
    const inMarket = pools.some((pool) => pool.market === market) ? pools.filter((pool) => pool.market === market) : pools;
    const most = Math.max(...inMarket.map(({ zone }) => this.inZone(zone)));
    return inMarket.filter(({ zone }) => this.inZone(zone) === most);
  }

  /** Auto Scaling rounds in favour of On-Demand. */
  private onDemandShare(total: number): number {
    const { onDemandBaseCapacity: base, onDemandPercentageAboveBaseCapacity: percentage } = this.group;
    return Math.min(total, base) + Math.ceil(Math.max(0, total - base) * percentage / 100);
  }
}
