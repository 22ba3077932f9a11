import { chunks } from '../../src/core/lists';
import { all, unawaited } from '../../src/core/promises';
import { PAGE_SIZE, type Cluster, type Host } from './ecs-api';

/** What outlives a call. A host never changes its instance, so only its counts have to be read anew. */
export interface HostMemory {
  /** Instance ids by the ARN of their host. */
  readonly instanceOf: Map<string, string>;
  /** Hosts that were listed, and that no call has had time to describe. */
  readonly undescribed: Set<string>;
  /** Where a listing of the cluster was cut short, and the ARNs that it had met. */
  listing?: { nextToken: string; seen: Set<string> };
}

type Found = (id: string, hosts: Host[]) => void;

/** Up to this many instances are looked up one by one, at two requests each, in place of listing the cluster. */
const FEW = 3;
/** While a listing goes on over several calls, this many of the most urgent instances are looked up beside it. */
const URGENT = 6;

/** Finds the hosts (container instances) of EC2 instances, for the length of one call. */
export class HostFinder {
  /** Hosts by instance id, and then by ARN. */
  private readonly described = new Map<string, Map<string, Host>>();
  private readonly describing = new Map<string, Promise<void>>();
  private readonly listeners: Array<(id: string) => void> = [];
  private listing?: Promise<boolean>;

  constructor(
    private readonly cluster: Cluster,
    private readonly memory: HostMemory,
  ) {}

  /**
   * Looks for the hosts of `due`, and gives each instance's as soon as they are known: none if it is not registered.
   * It also gives the hosts of any other of `wanted` that it comes across.
   *
   * @returns the work on hosts that earlier calls have met, and the search for the rest, which can take much longer
   */
  public find(due: readonly string[], wanted: readonly string[], found: Found): Array<Promise<void>> {
    const open = new Set(wanted);
    const hostsOf = (id: string) => [...(this.described.get(id)?.values() ?? [])];
    const settle = (id: string) => void (open.delete(id) && found(id, hostsOf(id)));
    // A host whose agent is away may have been succeeded by another, which only a search shows.
    const settleIfConnected = (id: string) => hostsOf(id).some((host) => host.agentConnected !== false) && settle(id);
    this.listeners.push(settleIfConnected);
    for (const id of this.described.keys()) settleIfConnected(id);

    const { instanceOf, undescribed } = this.memory;
    const known = Map.groupBy(instanceOf.keys(), (arn) => instanceOf.get(arn));
    const recalled = this.describe([...undescribed, ...due.flatMap((id) => known.get(id) ?? [])]);
    const search = (ids: string[]) => this.search(ids, recalled, (id) => open.has(id), settle);
    return [
      recalled,
      all([
        search(due.filter((id) => !known.has(id))),
        recalled.then(() => search(due.filter((id) => known.has(id) && open.has(id)))),
      ]),
    ];
  }

  /** Finds hosts that no earlier call has met, and settles each id once all of its hosts are known. */
  private async search(
    ids: string[],
    recalled: Promise<void>,
    isOpen: (id: string) => boolean,
    settle: (id: string) => void,
  ) {
    const lookUp = (some: string[]) => all(some.filter(isOpen).map(async (id) => {
      await this.describe(await this.cluster.hostArnsOf(id));
      settle(id);
    }));
    if (ids.length === 0 || (ids.length <= FEW && !this.listing)) return lookUp(ids);

    const urgent = unawaited(lookUp(this.memory.listing ? ids.slice(0, URGENT) : []));
    const sawEveryHost = await (this.listing ??= this.listAll()).finally(() => urgent);
    if (!sawEveryHost) return lookUp(ids);
    await recalled;
    ids.forEach(settle);
  }

  /** Describes each host once a call, whoever asks. */
  private describe(arns: readonly string[]): Promise<void> {
    const { instanceOf, undescribed } = this.memory;
    const describeBatch = async (batch: string[]) => {
      const hosts = await this.cluster.hosts(batch);
      for (const arn of batch) {
        instanceOf.delete(arn);
        undescribed.delete(arn);
      }
      for (const host of hosts) {
        const { ec2InstanceId: id, containerInstanceArn: arn } = host;
        instanceOf.set(arn, id);
        this.described.getOrInsert(id, new Map()).set(arn, host);
      }
      for (const { ec2InstanceId } of hosts) this.listeners.forEach((listener) => listener(ec2InstanceId));
    };

    for (const arn of arns) if (!instanceOf.has(arn)) undescribed.add(arn);
    const unasked = arns.filter((arn) => !this.describing.has(arn));
    for (const batch of chunks(unasked, PAGE_SIZE)) {
      const work = describeBatch(batch);
      for (const arn of batch) this.describing.set(arn, work);
    }
    return all([...new Set(arns.map((arn) => this.describing.get(arn)!))]);
  }

  /**
   * Describes the hosts that are new to us. Pages come one after another, so on a large cluster this goes on from where
   * the last call stopped. Tells whether this call saw every page: only then is an instance sure to have no host.
   */
  private async listAll(): Promise<boolean> {
    const { memory } = this;
    const { nextToken: from, seen = new Set<string>() } = memory.listing ?? {};
    const pages: Array<Promise<void>> = [];
    try {
      for await (const { arns, nextToken } of this.cluster.pages('ListContainerInstances', {}, from)) {
        pages.push(unawaited(this.describe(arns.filter((arn) => !memory.instanceOf.has(arn)))));
        for (const arn of arns) seen.add(arn);
        memory.listing = nextToken ? { nextToken, seen } : undefined;
      }
    } catch (error) {
      // A token that ECS no longer takes must not be tried for ever.
      if ((error as Error).name.startsWith('Invalid')) memory.listing = undefined;
      throw error;
    } finally {
      await all(pages);
    }
    for (const arn of memory.instanceOf.keys()) {
      if (!seen.has(arn) && !this.describing.has(arn)) memory.instanceOf.delete(arn);
    }
    return from === undefined;
  }
}
