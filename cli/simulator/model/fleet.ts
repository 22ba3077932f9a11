import { Balance } from '../../../src/core/balance';
import { SPOT } from '../../../src/core/request';
import type { Tags } from '../../../src/core/tags';
import { seededRandom, type Random } from '../random';
import type { GroupEntry } from '../scenario/schema';
import { HOUR } from '../time';
import type { Clock } from './clock';
import type { Instance } from './instance';
import type { LaunchSettings } from './predefined-policies';

/** What is not given is chosen as Auto Scaling would. */
export type Launch = Partial<Pick<Instance, 'zone' | 'market' | 'type' | 'launchedAt' | 'tags' | 'pinned'>>;

const NO_TAGS: Tags = [];

/** The instances that are being paid for, and what the next launch looks like. */
export class Fleet {
  /** In the order of their launch. */
  public readonly byId = new Map<string, Instance>();
  /** Those that count towards the desired capacity, pending or in service, oldest first. */
  public readonly counted = new Set<Instance>();
  public readonly balance: Balance;
  public readonly launchSettings: LaunchSettings;
  public readonly closedZones = new Set<string>();
  public readonly heaviest: number;
  public capacityInService = 0;
  public launches = 0;
  /** Rises with every change that Auto Scaling can see. */
  public version = 0;
  private readonly random: Random;
  private spotLaunches = 0;
  private paid = { time: 0, until: 0 };

  constructor(private readonly clock: Clock, private readonly group: GroupEntry, seed: number) {
    const types = group.instanceTypes.map(({ name }) => name);
    const source = { template: group.launchFrom === 'template' ? 0 : undefined, revision: 0 };
    this.launchSettings = {
      source,
      onDemandOrder: types,
      spotOrder: types,
      spotInstancePools: Math.min(group.spotInstancePools, types.length),
    };
    this.heaviest = Math.max(...group.instanceTypes.map(({ weight = 1 }) => weight));
    this.balance = new Balance(group);
    this.random = seededRandom(seed, 'instances');
  }

  public get openZones(): string[] {
    return this.group.zones.filter((zone) => !this.closedZones.has(zone));
  }

  /** Instance time so far, from launch to termination. */
  public get timePaid(): number {
    return this.paid.time + this.byId.size * (this.clock.now - this.paid.until);
  }

  /**
   * The instances that the run begins with: those listed, then enough for `capacity`.
   * Those with no age get one of under an hour.
   */
  public populate(capacity: number): Instance[] {
    const launchedAt = (age?: number) => this.clock.now - (age ?? Math.floor(this.random() * HOUR));
    for (const entry of this.group.instances) {
      const { count, zone, instanceType: type, purchaseOption: market, age, protectedFromScaleIn: pinned } = entry;
      const tags = Object.entries(entry.tags).map(([key, value]) => ({ key, value }));
      for (let n = 0; n < count; n++) this.launch({ zone, type, market, tags, pinned, launchedAt: launchedAt(age) });
    }
    while (this.balance.total < capacity) this.launch({ launchedAt: launchedAt() });
    const instances = [...this.counted].sort((a, b) => a.launchedAt - b.launchedAt);
    this.counted.clear();
    for (const instance of instances) this.counted.add(instance);
    return instances;
  }

  public launch(launch: Launch): Instance {
    const {
      zone,
      market = this.balance.marketToGrow,
      type = this.nextType(market),
      launchedAt = this.clock.now,
      tags = NO_TAGS,
      pinned = false,
    } = launch;
    const instance: Instance = {
      // Scrambled, as real ids are, because the decision breaks some ties by id.
      id: `i-${(Math.imul(++this.launches, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0')}`,
      zone: zone ?? this.openZones.reduce((a, b) => (this.balance.inZone(b) < this.balance.inZone(a) ? b : a)),
      market,
      type,
      weight: this.group.instanceTypes.find(({ name }) => name === type)!.weight ?? 1,
      launchedAt,
      source: this.launchSettings.source,
      tags,
      luck: this.random(),
      pinned,
      state: 'Pending',
      healthy: true,
      protectedFromScaleIn: pinned,
      worker: 'working',
      agent: undefined,
      runs: new Set(),
      cpuInUse: 0,
      loads: [{ since: launchedAt, cpu: 0, jobs: 0 }],
    };
    this.settleBill();
    this.byId.set(instance.id, instance);
    this.counted.add(instance);
    this.balance.add(instance, instance.weight);
    this.version++;
    return instance;
  }

  public setState(instance: Instance, state: Exclude<Instance['state'], 'Pending'>): void {
    if (instance.state === 'InService') this.capacityInService -= instance.weight;
    if (state === 'InService') this.capacityInService += instance.weight;
    else if (this.counted.delete(instance)) this.balance.add(instance, -instance.weight);
    if (state === 'Terminated') {
      this.settleBill();
      this.byId.delete(instance.id);
    }
    instance.state = state;
    this.version++;
  }

  public setProtection(instance: Instance, isProtected: boolean): void {
    if (instance.protectedFromScaleIn !== isProtected) this.version++;
    instance.protectedFromScaleIn = isProtected;
  }

  private nextType(market: string): string {
    const { onDemandOrder, spotOrder, spotInstancePools } = this.launchSettings;
    return market === SPOT ? spotOrder[this.spotLaunches++ % spotInstancePools] : onDemandOrder[0];
  }

  private settleBill(): void {
    this.paid = { time: this.timePaid, until: this.clock.now };
  }
}
