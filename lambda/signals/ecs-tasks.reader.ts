/**
 * One request describes 100 hosts, with the total of each one's tasks. Leaving out the daemons takes a request for
 * each host, to list its tasks. That is done for the emptiest hosts, and for those that a rule needs to know exactly.
 */
import { interleave } from '../../src/core/lists';
import { all, unawaited } from '../../src/core/promises';
import type { EcsTasksSettings } from '../../src/core/signal-settings';
import { isDaemon, isOfFamily, tasksOn, type Daemon } from './ecs-api';
import { ClusterReader, OutOfRequests } from './ecs-cluster-reader';
import type { ReadContext, Reading, SignalReader } from './reader';

/** The most hosts whose tasks are listed side by side. With no more instances, no ranking rests on an estimate. */
const COUNTED_AT_ONCE = 56;
/** How many of the emptiest are counted on a larger fleet, for a ranking. */
const COUNTED_FOR_RANKING = 24;

/** An instance that has tasks. */
interface Busy {
  readonly id: string;
  readonly hostArns: string[];
  /** Daemons and ignored families included. */
  readonly total: number;
}

/** One reading of the signal. */
class TaskCounter {
  /** Each instance's place in the order of urgency. */
  private readonly places: Map<string, number>;
  /** Instances that have no fact yet. */
  private readonly open: Set<string>;
  /** Instances whose hosts are known, and that may yet be counted. */
  private readonly waiting: Busy[] = [];
  /** How many tasks were left out, for each instance that was counted. */
  private readonly leftOut = new Map<Busy, number>();
  private daemons?: Daemon[];
  private hasFailed = false;

  constructor(
    private readonly cluster: ClusterReader,
    private readonly families: readonly string[],
    private readonly reading: Reading,
    private readonly context: ReadContext,
  ) {
    this.places = new Map(reading.ids.map((id, place) => [id, place]));
    this.open = new Set(reading.ids);
  }

  public async read(): Promise<void> {
    const { cluster, reading: { ids, skip } } = this;
    const resumed = [...cluster.unfinished].filter(([id]) => this.open.has(id));
    for (const [, hostArns] of resumed) void unawaited(cluster.listTasks(hostArns));

    const daemonsRead = cluster.daemons.then((daemons) => {
      this.daemons = daemons;
      this.waiting.splice(0).forEach((busy) => this.arrive(busy));
    }, this.note);
    const due = cluster.admit([...new Set([...resumed.map(([id]) => id), ...ids])]);
    const searches = cluster.hosts.find(due, ids, (id, hosts) => this.arrive({
      id,
      hostArns: hosts.map(({ containerInstanceArn }) => containerInstanceArn),
      total: hosts.reduce((sum, host) => sum + tasksOn(host), 0),
    }));
    await Promise.all(searches.map(async (search) => {
      await Promise.all([search.catch(this.note), daemonsRead]);
      if (this.daemons) await this.countSome(this.waiting.splice(0), this.daemons);
    }));
    if (!this.hasFailed) skip([...this.open]);
  }

  /** Gives what the total alone tells, and queues the instance to be counted if that is not all. */
  private arrive(busy: Busy): void {
    if (busy.total === 0 || (this.daemons?.length === 0 && this.families.length === 0)) {
      this.give(busy.id, busy.total);
    } else {
      if (this.daemons) this.estimate(busy, this.daemons.length);
      this.waiting.push(busy);
    }
  }

  /** Takes `leftOut` tasks off the total, but only if no rule could tell the result from the true count. */
  private estimate({ id, hostArns, total }: Busy, leftOut: number): void {
    // A daemon service has at most one task on a host. An ignored family can have any number.
    const fewest = this.families.length > 0 ? 0 : Math.max(0, total - hostArns.length * this.daemons!.length);
    if (fewest > (this.reading.exactUpTo ?? Infinity)) this.give(id, Math.max(fewest, total - leftOut));
  }

  private async countSome(waiting: Busy[], daemons: Daemon[]): Promise<void> {
    // The counts that the last call began are a step ahead, and must not wait for the new ones.
    const stages = Map.groupBy(this.choose(waiting), ({ id }) => this.cluster.unfinished.has(id));
    await Promise.all([...stages.values()].map((chosen) => this.count(chosen, daemons).catch(this.note)));

    // Hosts of one group tend to run the same daemons, so those that were counted improve the estimate for the rest.
    // Where they differ, the estimate errs on the busy side.
    if (this.leftOut.size === 0) return;
    const fewestLeftOut = Math.min(...this.leftOut.values());
    for (const busy of waiting) if (!this.leftOut.has(busy)) this.estimate(busy, fewestLeftOut);
  }

  private async count(chosen: Busy[], daemons: Daemon[]): Promise<void> {
    const { cluster } = this;
    const listed = new Map<Busy, string[]>();
    for (const { id, hostArns } of chosen) cluster.begin(id, hostArns);
    const list = async (busy: Busy) => listed.set(busy, await cluster.listTasks(busy.hostArns));
    await all(chosen.map(list)).catch(this.note);
    if (this.context.abortSignal.aborted) return;
    // A listing that failed must not hold its place in every later call.
    for (const busy of chosen) if (!listed.has(busy)) cluster.finish(busy.id);

    // Likewise, a host whose tasks are all known must not wait for the others' to be described.
    await cluster.leftOverTasks;
    const stages = Map.groupBy(listed, ([, arns]) => arns.every((arn) => cluster.task(arn)));
    await all([...stages.values()].map(async (some) => {
      await cluster.learnTasks(some.flatMap(([, arns]) => arns));
      for (const [busy, arns] of some) this.giveCount(busy, arns, daemons);
    }));
  }

  /** A task that ECS counts or lists, but does not describe, is taken for work. */
  private giveCount(busy: Busy, arns: string[], daemons: Daemon[]): void {
    const tasks = arns.flatMap((arn) => this.cluster.task(arn) ?? []);
    const leftOut = tasks.filter((task) => isDaemon(task, daemons) || isOfFamily(task, this.families)).length;
    this.leftOut.set(busy, leftOut);
    this.give(busy.id, Math.max(busy.total, arns.length) - leftOut);
    this.cluster.finish(busy.id);
  }

  /** Unfinished counts first. Then, by turns, the emptiest of each zone and the most urgent. */
  private choose(waiting: Busy[]): Busy[] {
    const byUrgency = waiting.toSorted((a, b) => this.places.get(a.id)! - this.places.get(b.id)!);
    const emptiestFirst = (some: Busy[]) => {
      const byZone = Map.groupBy(some.toSorted((a, b) => a.total - b.total), ({ id }) => this.context.zoneOf?.(id));
      return interleave([...byZone.values()]);
    };
    const needed = byUrgency.filter(({ id }) => this.open.has(id));
    const chosen = new Set([
      ...byUrgency.filter(({ id }) => this.cluster.unfinished.has(id)),
      ...interleave([emptiestFirst(needed), needed]),
    ]);
    for (const busy of emptiestFirst(byUrgency).slice(0, this.worthCounting)) chosen.add(busy);
    return [...chosen].slice(0, COUNTED_AT_ONCE);
  }

  /** How many of the emptiest instances are counted although they have an estimate. */
  private get worthCounting(): number {
    const { ids, exactUpTo, onlyProtects } = this.reading;
    if (onlyProtects) return 0;
    if (ids.length <= COUNTED_AT_ONCE) return ids.length;
    const onlyRanks = exactUpTo === -Infinity;
    return onlyRanks ? COUNTED_FOR_RANKING : 0;
  }

  private give(id: string, count: number): void {
    this.open.delete(id);
    this.reading.put(id, count);
  }

  private readonly note = (error: unknown) => {
    if (error instanceof OutOfRequests) return;
    this.hasFailed = true;
    this.context.failed(error);
  };
}

export const read: SignalReader<EcsTasksSettings> = ({ cluster: arn, ignoreTaskFamilies = [] }, reading, context) => {
  const cluster = context.call.get(`ecs ${arn}`, () => new ClusterReader(arn, context));
  return new TaskCounter(cluster, ignoreTaskFamilies, reading, context).read();
};
