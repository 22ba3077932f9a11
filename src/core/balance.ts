import { byText } from './ranking';
import { ON_DEMAND, SPOT } from './request';

export interface Place {
  readonly zone: string;
  readonly market: string;
}

/** How a group divides its capacity between On-Demand and Spot. Without a mixed instances policy, all is On-Demand. */
export interface PurchaseRatio {
  readonly onDemandBaseCapacity?: number;
  readonly onDemandPercentageAboveBaseCapacity?: number;
}

/** A group's capacity by zone and purchase option, and where the next change has to fall to keep both in proportion. */
export class Balance {
  /** The balance of the members that are in service. */
  public static of(ratio: PurchaseRatio, members: Iterable<Place & { readonly weight: number }>): Balance {
    const balance = new Balance(ratio);
    for (const member of members) balance.add(member, member.weight);
    return balance;
  }

  public total = 0;
  private onDemand = 0;
  private readonly byZone = new Map<string, number>();

  constructor(private readonly ratio: PurchaseRatio) {}

  public copy(): Balance {
    const { total, onDemand, byZone } = this;
    return Object.assign(new Balance(this.ratio), { total, onDemand, byZone: new Map(byZone) });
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

  /** Of the pools that have something to give: the purchase option that keeps the ratio, and then the fullest zones. */
  public toCut<Pool extends Place>(pools: readonly Pool[]): Pool[] {
    const market = this.onDemand > this.onDemandShare(this.total - 1) ? ON_DEMAND : SPOT;
    const inMarket = pools.filter((pool) => pool.market === market);
    const open = inMarket.length > 0 ? inMarket : pools;
    const most = Math.max(...open.map(({ zone }) => this.inZone(zone)));
    return open.filter(({ zone }) => this.inZone(zone) === most);
  }

  /** Auto Scaling rounds in favour of On-Demand. */
  private onDemandShare(total: number): number {
    const { onDemandBaseCapacity: base = 0, onDemandPercentageAboveBaseCapacity: percentage = 100 } = this.ratio;
    return Math.min(total, base) + Math.ceil(Math.max(0, total - base) * percentage / 100);
  }
}

/** The instances of each zone and purchase option, in the order of the zones' names. */
export function poolsOf<Item extends Place>(instances: readonly Item[]): Array<Place & { instances: Item[] }> {
  const pools: Array<Place & { instances: Item[] }> = [];
  for (const instance of instances) {
    const { zone, market } = instance;
    const pool = pools.find((known) => known.zone === zone && known.market === market);
    if (pool) pool.instances.push(instance);
    else pools.push({ zone, market, instances: [instance] });
  }
  return pools.sort((a, b) => byText(a.zone, b.zone));
}
