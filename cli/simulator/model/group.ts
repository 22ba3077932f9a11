import type { GroupEntry } from '../scenario/schema';
import { HOUR, SECOND } from '../time';
import type { Choice, Chooser } from './chooser';
import type { Clock } from './clock';
import type { Fleet, Launch } from './fleet';
import { weightOf, type Instance } from './instance';
import { Stalls } from './stalls';

/** Auto Scaling tries again this long after an attempt that left something to do. */
export const RETRY_INTERVAL = 11 * SECOND;
const REFRESH_GIVES_UP_AFTER = HOUR;
/** The share of the group that a rebalance or a lifetime replacement takes on at once. */
const BATCH_PERCENTAGE = 10;

/** What happens to an instance outside Auto Scaling's own books. */
export interface Lifecycle {
  enterService(instance: Instance): void;
  leave(instance: Instance, cause: string): void;
}

/** Auto Scaling's control loop: it launches up to the desired capacity, and terminates for each of the four causes. */
export class Group {
  public readonly stalls: Stalls;
  public readonly refreshes = { started: 0, completed: 0, failed: 0 };
  public desired: number;
  private min: number;
  private max: number;
  private refresh?: { since: number; minHealthyPercentage: number };
  /** Launched to even out the zones. The scale-in that follows waits for them. */
  private rebalancing: Instance[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly settings: GroupEntry,
    private readonly fleet: Fleet,
    private readonly chooser: Chooser,
    private readonly lifecycle: Lifecycle,
  ) {
    this.stalls = new Stalls(clock);
    [this.min, this.max] = [settings.minCapacity, settings.maxCapacity];
    for (const instance of fleet.populate(settings.desiredCapacity ?? this.min)) lifecycle.enterService(instance);
    this.desired = settings.desiredCapacity ?? Math.min(this.max, Math.max(this.min, fleet.balance.total));
  }

  public resize({ minCapacity = this.min, maxCapacity = this.max, desiredCapacity = this.desired }): void {
    [this.min, this.max] = [minCapacity, maxCapacity];
    this.desired = Math.min(this.max, Math.max(this.min, desiredCapacity));
    this.launchWhatIsMissing();
  }

  /** Replaces every instance that there is now. It takes over from a refresh that is under way. */
  public startRefresh(minHealthyPercentage: number): void {
    this.refresh = { since: this.clock.now, minHealthyPercentage };
    this.refreshes.started++;
    this.stalls.note('INSTANCE_REFRESH', false);
  }

  /** One pass of the loop. */
  public reconcile(): void {
    this.scaleIn();
    this.continueRefresh();
    const { maxInstanceLifetime } = this.settings;
    if (maxInstanceLifetime) {
      const due = this.launchedBefore(this.clock.now - maxInstanceLifetime);
      this.replace('MAX_INSTANCE_LIFETIME', due, 100 - BATCH_PERCENTAGE);
    }
    this.launchWhatIsMissing();
    this.rebalance();
  }

  private launch(launch: Launch): Instance {
    const instance = this.fleet.launch(launch);
    this.clock.after(this.settings.launchTime, () => this.lifecycle.enterService(instance));
    return instance;
  }

  private launchWhatIsMissing(): void {
    while (this.fleet.balance.total < this.desired && this.fleet.openZones.length > 0) this.launch({});
  }

  /** Returns how long the cause has been refused. */
  private terminate(cause: string, choice?: Choice): number {
    for (const instance of choice?.chosen ?? []) this.lifecycle.leave(instance, cause);
    return this.stalls.note(cause, choice?.refused ?? false);
  }

  private scaleIn(): void {
    this.rebalancing = this.rebalancing.filter(({ state }) => state === 'Pending');
    const surplus = this.fleet.balance.total - this.desired - weightOf(this.rebalancing);
    const everyone = { key: '', instances: () => this.fleet.counted };
    this.terminate('SCALE_IN', surplus > 0 ? this.chooser.choose('SCALE_IN', surplus, everyone) : undefined);
  }

  private launchedBefore(time: number): Instance[] {
    const instances: Instance[] = [];
    for (const instance of this.fleet.counted) {
      if (instance.launchedAt >= time) break;
      instances.push(instance);
    }
    return instances;
  }

  /**
   * Terminates as many of `due` as the healthy share allows, and at least one while none is missing.
   * The launches follow at once.
   */
  private replace(cause: string, due: readonly Instance[], minHealthyPercentage: number): number {
    if (due.length === 0) return this.terminate(cause);
    const { capacityInService, heaviest } = this.fleet;
    const spare = Math.min(capacityInService, this.desired) - Math.ceil(this.desired * minHealthyPercentage / 100);
    const room = Math.max(spare, capacityInService >= this.desired ? heaviest : 0);
    if (room < heaviest) return 0;
    return this.terminate(cause, this.chooser.choose(cause, room, { key: due.length, instances: () => due }));
  }

  private continueRefresh(): void {
    if (!this.refresh) return;
    const { since, minHealthyPercentage } = this.refresh;
    const due = this.launchedBefore(since);
    const refusedFor = this.replace('INSTANCE_REFRESH', due, minHealthyPercentage);
    if (due.length > 0 && refusedFor < REFRESH_GIVES_UP_AFTER) return;
    // It is not complete while one of the old instances still drains.
    const [oldest] = this.fleet.byId.values();
    if (due.length === 0 && oldest?.launchedAt < since) return;
    this.refreshes[due.length > 0 ? 'failed' : 'completed']++;
    this.refresh = undefined;
    this.stalls.note('INSTANCE_REFRESH', false);
  }

  /**
   * Asks who could leave the fullest zones, and launches their like elsewhere.
   * A refusal costs nothing, so it is no stall.
   */
  private rebalance(): void {
    const { balance, heaviest, openZones, capacityInService } = this.fleet;
    if (this.refresh || capacityInService < balance.total || balance.total - this.desired >= heaviest) return;
    const sizes = openZones.map((zone) => balance.inZone(zone));
    const least = Math.min(...sizes);
    const gap = Math.max(...sizes) - least;
    if (!(gap > heaviest)) return;
    const crowded = openZones.filter((zone) => balance.inZone(zone) - least > heaviest);
    const batch = Math.floor(this.desired * BATCH_PERCENTAGE / 100);
    const capacity = Math.max(heaviest, Math.min(Math.floor(gap / 2), batch));
    const instances = () => [...this.fleet.counted].filter(({ zone }) => crowded.includes(zone));
    const { chosen } = this.chooser.choose('REBALANCE', capacity, { key: JSON.stringify(crowded), instances });
    this.rebalancing = chosen.map(({ market, type }) => this.launch({ market, type }));
  }
}
