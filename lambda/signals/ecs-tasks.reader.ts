/**
 * A host's description counts its tasks, daemons included. Daemons are taken off by listing their services' tasks, which costs
 * two requests per 100 hosts and service; or a host's own tasks are listed, which costs one request a host. Either way the count is exact.
 */
import type { EcsTasksSettings } from '../../src/core/signal-settings';
import { Cluster, isDaemon, PAGE_SIZE, tasksOn, type Daemon, type Host } from './ecs-api';
import { costOfDaemons, daemonsByHost, type DaemonMemory } from './ecs-daemons';
import { all, HostFinder, type HostMemory } from './ecs-hosts';
import type { ReadContext, Reading, SignalReader } from './reader';

/** The account's bucket holds 100 reads of hosts and tasks, and is full again five seconds later. Calls come about eleven apart. */
const REQUESTS_PER_CALL = 90;
/** Describing more would leave neither time nor requests to count any. Larger fleets take turns. */
const HOSTS_PER_CALL = 2500;
/** Kept from a listing that cannot end in this call, so that some hosts are still counted. */
const RESERVE = 20;
/** The emptiest hosts are counted one by one while a long listing of daemons runs, or in its place. They are the ones that an answer needs. */
const EMPTIEST = { beside: 8, instead: 24 };
const SHORT_LISTING_PAGES = 3;
/** A listing that ran this long and still did not end would only hold up the next calls too, so it rests. */
const SLOW_LISTING_MS = 600;
const REST_MS = 120_000;
/** Hosts and tasks that are gone are forgotten only by a listing that ends. */
const MAX_REMEMBERED = 60_000;

class Spent extends Error {}

interface Busy {
  readonly id: string;
  readonly hosts: Host[];
  readonly total: number;
}

interface Memory {
  readonly hosts: HostMemory;
  readonly daemons: DaemonMemory;
  /** When each instance last had its turn. */
  readonly askedAt: Map<string, number>;
  slowAt?: number;
}

/** One cluster, for the length of one call. */
class Census {
  private left = REQUESTS_PER_CALL;
  private hostsLeft = HOSTS_PER_CALL;
  private readonly memory: Memory;
  private readonly finder: HostFinder;
  private readonly daemons: Promise<Daemon[]>;
  private listing?: Promise<Map<string | undefined, number>>;
  private isListed = false;

  constructor(private readonly arn: string, private readonly context: ReadContext) {
    this.memory = context.warm.get(`ecs ${arn}`, () => ({ hosts: { instanceOf: new Map() }, daemons: new Map(), askedAt: new Map() }));
    for (const kept of [this.memory.hosts.instanceOf, this.memory.daemons, this.memory.askedAt]) if (kept.size > MAX_REMEMBERED) kept.clear();
    this.finder = new HostFinder(this.cluster(RESERVE), this.memory.hosts);
    // Reads of services have a bucket of their own.
    this.daemons = new Cluster(arn, context.send).daemons();
  }

  public async read({ ids, put, skip }: Reading): Promise<void> {
    const open = this.takeTurn(ids);
    skip(ids.filter((id) => !open.has(id)));
    const give = (id: string, count: number) => void (open.delete(id) && put(id, count));
    let hasFailed = false;
    const note = (error: unknown) => {
      if (error instanceof Spent) return;
      hasFailed = true;
      this.context.failed(error);
    };

    const busy: Busy[] = [];
    let daemons: Daemon[] | undefined;
    await Promise.all([
      this.daemons.then((found) => void (daemons = found), note),
      this.finder.find([...open], (id, hosts) => {
        const total = hosts.reduce((sum, host) => sum + tasksOn(host), 0);
        if (total === 0 || daemons?.length === 0) give(id, total);
        else busy.push({ id, hosts, total });
      }).catch(note),
    ]);
    if (daemons?.length === 0) busy.forEach(({ id, total }) => give(id, total));
    else if (daemons) await Promise.all(this.leaveOut(daemons, busy.sort((a, b) => a.total - b.total), give).map((work) => work.catch(note)));
    if (!hasFailed) skip([...open]);
  }

  /** Those that have waited longest, in their given order. */
  private takeTurn(ids: readonly string[]): Set<string> {
    const { askedAt } = this.memory;
    const due = new Set(ids.toSorted((a, b) => (askedAt.get(a) ?? 0) - (askedAt.get(b) ?? 0)).slice(0, this.hostsLeft));
    this.hostsLeft -= due.size;
    for (const id of due) askedAt.set(id, this.context.now);
    return new Set(ids.filter((id) => due.has(id)));
  }

  private leaveOut(daemons: Daemon[], busy: Busy[], give: (id: string, count: number) => void): Array<Promise<void>> {
    const { lists, describes } = costOfDaemons(daemons, this.memory.daemons);
    if (!this.isListed && busy.length <= Math.min(EMPTIEST.instead, lists + describes)) return [this.countEach(daemons, busy, give)];
    const hostPages = this.memory.hosts.instanceOf.size / PAGE_SIZE;
    const isResting = lists > SHORT_LISTING_PAGES && Math.abs(this.context.now - (this.memory.slowAt ?? -Infinity)) < REST_MS;
    if (isResting || lists + hostPages + RESERVE > REQUESTS_PER_CALL) return [this.countEach(daemons, busy.slice(0, EMPTIEST.instead), give)];

    const first = this.isListed || lists <= SHORT_LISTING_PAGES ? [] : busy.slice(0, EMPTIEST.beside);
    const floor = first.length + 1 + lists + describes <= this.left ? 0 : RESERVE;
    const counted = this.countEach(daemons, first, give);
    this.listing ??= this.listDaemons(daemons, floor);
    return [counted, this.listing.then((counts) => {
      this.isListed = true;
      for (const { id, hosts, total } of busy) {
        give(id, Math.max(0, hosts.reduce((rest, host) => rest - (counts.get(host.containerInstanceArn) ?? 0), total)));
      }
    })];
  }

  private async listDaemons(daemons: Daemon[], floor: number): Promise<Map<string | undefined, number>> {
    const { memory, context: { now, abortSignal } } = this;
    const start = performance.now();
    const cutShort = () => void (performance.now() - start >= SLOW_LISTING_MS && (memory.slowAt = now));
    abortSignal.addEventListener('abort', cutShort);
    return daemonsByHost(this.cluster(floor), daemons, memory.daemons, now).finally(() => abortSignal.removeEventListener('abort', cutShort));
  }

  private async countEach(daemons: Daemon[], busy: Busy[], give: (id: string, count: number) => void): Promise<void> {
    const listed = new Map<Busy, string[]>();
    const cluster = this.cluster(Math.ceil(busy.reduce((sum, { total }) => sum + total, 0) / PAGE_SIZE));
    await all(busy.map(async (entry) => {
      const lists = entry.hosts.map(({ containerInstanceArn }) => cluster.list('ListTasks', { containerInstance: containerInstanceArn }));
      listed.set(entry, (await Promise.all(lists)).flat());
    })).finally(async () => {
      const tasks = await this.cluster().tasks([...listed.values()].flat());
      const ofDaemons = new Set(tasks.filter((task) => isDaemon(task, daemons)).map(({ taskArn }) => taskArn));
      for (const [{ id, total }, arns] of listed) give(id, Math.max(total, arns.length) - arns.filter((arn) => ofDaemons.has(arn)).length);
    });
  }

  /** A client that stops when only `floor` of the call's requests are left. */
  private cluster(floor = 0): Cluster {
    return new Cluster(this.arn, (call) => {
      if (this.left <= floor) throw new Spent();
      this.left--;
      return this.context.send(call);
    });
  }
}

export const read: SignalReader<EcsTasksSettings> = ({ cluster }, reading, context) =>
  context.call.get(`ecs ${cluster}`, () => new Census(cluster, context)).read(reading);
