import { chunks } from '../../src/core/lists';
import { all, unawaited } from '../../src/core/promises';
import { Cluster, PAGE_SIZE, type Daemon, type Task } from './ecs-api';
import { HostFinder, type HostMemory } from './ecs-hosts';
import type { ReadContext } from './reader';

/** The account's bucket holds 100 reads of hosts and tasks, and is full again well before the next call. */
const REQUESTS_PER_CALL = 90;
/** Finding hosts leaves this many requests for their tasks, and listing tasks leaves this many to describe them. */
const KEPT = { forTasks: 25, toDescribeTasks: 5 };
/** Describing more would leave no requests to find new hosts, or to count tasks. Larger fleets take turns. */
const INSTANCES_PER_CALL = 2500;
/** Hosts and tasks that are gone are seldom noticed, so memory is emptied when it reaches this size. */
const MAX_REMEMBERED = 60_000;

/** The call has made its share of requests. What is left undone is no failure, and waits for a later call. */
export class OutOfRequests extends Error {}

/** What outlives a call. With a slow ECS, it lets each call take a chain of requests one step further. */
interface Memory {
  readonly hosts: HostMemory;
  /** A task never changes its service or its family, so it is described only once. */
  readonly tasks: Map<string, Task>;
  /** Tasks that were listed, and that no call has had time to describe. */
  readonly undescribedTasks: Set<string>;
  /** The hosts of each instance whose tasks the last call began to count, and did not finish. */
  unfinished: Map<string, string[]>;
  daemonArns: string[];
}

/** One call's reads of one cluster, within its share of the rate limit. Each is made once, whichever signal asks. */
export class ClusterReader {
  public readonly hosts: HostFinder;
  public readonly daemons: Promise<Daemon[]>;
  /** The hosts of each instance whose tasks the last call did not finish counting. */
  public readonly unfinished: ReadonlyMap<string, string[]>;
  /** Describes the tasks that the last call had no time for. */
  public readonly leftOverTasks: Promise<void>;
  private readonly memory: Memory;
  private readonly listings = new Map<string, Promise<string[]>>();
  private readonly admitted = new Set<string>();
  private left = REQUESTS_PER_CALL;

  constructor(private readonly arn: string, private readonly context: ReadContext) {
    const memory = this.memory = context.warm.get(`ecs ${arn}`, (): Memory => ({
      hosts: { instanceOf: new Map(), undescribed: new Set() },
      tasks: new Map(),
      undescribedTasks: new Set(),
      unfinished: new Map(),
      daemonArns: [],
    }));
    for (const kept of [memory.hosts.instanceOf, memory.tasks]) if (kept.size > MAX_REMEMBERED) kept.clear();
    this.unfinished = memory.unfinished;
    memory.unfinished = new Map();
    this.hosts = new HostFinder(this.client(KEPT.forTasks), memory.hosts);
    this.daemons = unawaited(this.readDaemons());
    const leftOver = [...memory.undescribedTasks].slice(0, KEPT.toDescribeTasks * PAGE_SIZE);
    memory.undescribedTasks.clear();
    // If this fails, whoever needs those tasks asks again.
    this.leftOverTasks = this.describeTasks(leftOver).catch(() => {});
  }

  /** Those of these instances that this call has room for. */
  public admit(ids: readonly string[]): string[] {
    for (const id of ids) if (this.admitted.size < INSTANCES_PER_CALL) this.admitted.add(id);
    return ids.filter((id) => this.admitted.has(id));
  }

  /** The ARNs of the tasks that ECS wants running on these hosts. */
  public async listTasks(hostArns: readonly string[]): Promise<string[]> {
    const cluster = this.client(KEPT.toDescribeTasks);
    for (const containerInstance of hostArns.filter((arn) => !this.listings.has(arn))) {
      this.listings.set(containerInstance, cluster.list('ListTasks', { containerInstance }));
    }
    return (await Promise.all(hostArns.map((arn) => this.listings.get(arn)!))).flat();
  }

  /** Makes sure that `task` knows these, unless ECS itself no longer does. */
  public learnTasks(arns: readonly string[]): Promise<void> {
    const unknown = arns.filter((arn) => !this.task(arn));
    for (const arn of unknown) this.memory.undescribedTasks.add(arn);
    return this.describeTasks(unknown);
  }

  public task(arn: string): Task | undefined {
    return this.memory.tasks.get(arn);
  }

  /** Notes that an instance's tasks are being counted. Unless `finish` follows, the next call goes on with it. */
  public begin(id: string, hostArns: string[]): void {
    this.memory.unfinished.set(id, hostArns);
  }

  public finish(id: string): void {
    this.memory.unfinished.delete(id);
  }

  private describeTasks(arns: readonly string[]): Promise<void> {
    const { tasks, undescribedTasks } = this.memory;
    return all(chunks(arns, PAGE_SIZE).map(async (batch) => {
      for (const { taskArn, group, taskDefinitionArn } of await this.client(0).tasks(batch)) {
        tasks.set(taskArn, { taskArn, group, taskDefinitionArn });
      }
      for (const arn of batch) undescribedTasks.delete(arn);
    }));
  }

  /** Those that the last call listed are described without waiting for this call's list. */
  private async readDaemons(): Promise<Daemon[]> {
    // Reads of services have a rate limit of their own.
    const cluster = new Cluster(this.arn, this.context.send);
    const known = this.memory.daemonArns;
    const readNew = async () => {
      const arns = this.memory.daemonArns = await cluster.daemonArns();
      return cluster.daemons(arns.filter((arn) => !known.includes(arn)));
    };
    return (await Promise.all([cluster.daemons(known), readNew()])).flat();
  }

  /** A client that stops when only `kept` of the call's requests are left. */
  private client(kept: number): Cluster {
    return new Cluster(this.arn, (call) => {
      if (this.left <= kept) throw new OutOfRequests();
      this.left--;
      return this.context.send(call);
    });
  }
}
