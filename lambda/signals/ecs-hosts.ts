import { PAGE_SIZE, type Cluster, type Host } from './ecs-api';
import { chunks } from './reader';

/** What outlives a call. A host never changes its instance, so only the counts have to be read anew. */
export interface HostMemory {
  /** Instance ids by the ARN of their host. */
  readonly instanceOf: Map<string, string>;
  /** Where a listing was cut short, and the ARNs that it had met. */
  listing?: { nextToken: string; seen: Set<string> };
}

/** Up to this many instances are looked up one by one, at two requests each, in place of listing the cluster. */
const FEW = 3;

/** Finds the hosts of instances, for the length of one call. */
export class HostFinder {
  private readonly described = new Map<string, Map<string, Host>>();
  private listing?: Promise<boolean>;

  constructor(private readonly cluster: Cluster, private readonly memory: HostMemory) {}

  /** Gives each id's hosts as soon as they are known, and none for an instance that is not registered. Throws if some stay unknown. */
  public async find(ids: readonly string[], found: (id: string, hosts: Host[]) => void): Promise<void> {
    const open = new Set(ids);
    // A host whose agent is away may have been succeeded by another, which only a listing shows.
    const settle = (sure = false) => open.forEach((id) => {
      const hosts = [...this.described.get(id)?.values() ?? []];
      if ((sure || hosts.some(({ agentConnected }) => agentConnected !== false)) && open.delete(id)) found(id, hosts);
    });

    const known = [...this.memory.instanceOf].filter(([arn, id]) => open.has(id) && !this.described.get(id)?.has(arn)).map(([arn]) => arn);
    await all(chunks(known, PAGE_SIZE).map((arns) => this.describe(arns))).finally(settle);
    if (open.size > FEW || (open.size > 0 && this.listing)) settle(await (this.listing ??= this.listAll(settle)).finally(settle));
    await all([...open].map(async (id) => found(id, this.note(await this.cluster.hostsOf(id)))));
  }

  private note(hosts: Host[]): Host[] {
    for (const host of hosts) {
      const { ec2InstanceId: id, containerInstanceArn: arn } = host;
      this.memory.instanceOf.set(arn, id);
      this.described.set(id, (this.described.get(id) ?? new Map()).set(arn, host));
    }
    return hosts;
  }

  private async describe(arns: string[]): Promise<void> {
    const hosts = await this.cluster.hosts(arns);
    for (const arn of arns) this.memory.instanceOf.delete(arn);
    this.note(hosts);
  }

  /**
   * Describes the hosts that are new to us. Pages come one after another, so on a large cluster this goes on from where the last call stopped.
   * Tells whether this call saw every page, as only then is an instance without a host sure to have none.
   */
  private async listAll(progress: () => void): Promise<boolean> {
    const { memory } = this;
    const { nextToken: from, seen = new Set<string>() } = memory.listing ?? {};
    // A token that ECS no longer takes must not be tried for ever.
    memory.listing = undefined;
    let inOrder = Promise.resolve();
    try {
      for await (const { arns, nextToken } of this.cluster.pages('ListContainerInstances', {}, from)) {
        const page = this.describe(arns.filter((arn) => !memory.instanceOf.has(arn))).then(progress);
        for (const arn of arns) seen.add(arn);
        inOrder = all([inOrder, page]).then(() => void (memory.listing = nextToken ? { nextToken, seen } : undefined));
        inOrder.catch(() => {});
      }
    } finally {
      await inOrder;
    }
    for (const arn of memory.instanceOf.keys()) if (!seen.has(arn)) memory.instanceOf.delete(arn);
    return from === undefined;
  }
}

/** `Promise.all`, but it waits for the rest when one fails, so that what they read still counts. */
export async function all(work: Array<Promise<unknown>>): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
