/** What the lease table says of some instances. */
import { LeaseTable, type TableSettings } from '../../lambda/leases/table';
import {
  AGENT_LEASE,
  isAgentSilent,
  liveLeases,
  parseItem,
  type LeaseItem,
  type StoredItem,
} from '../../src/core/lease-item';
import { CliError, EXIT } from '../errors';
import type { Subject } from './subject';

export interface InstanceLeases {
  /** Of jobs. The agent's own lease is none. */
  readonly count: number;
  /** The agent tells only the first few. */
  readonly names: readonly string[];
  /** `lapsed`: it has stopped renewing its lease. `released`: it has given the lease up, as it does to end a drain. */
  readonly agent: 'live' | 'lapsed' | 'released' | 'none';
}

const KEYS_PER_CALL = 100;

function leasesIn(item: LeaseItem, now: number): InstanceLeases {
  const live = liveLeases(item, now).map(({ name }) => name);
  const direct = live.filter((name) => name !== AGENT_LEASE);
  if (live.includes(AGENT_LEASE)) {
    const { jobs = 0, names = [] } = item.hints ?? {};
    return { count: jobs + direct.length, names: [...names, ...direct], agent: 'live' };
  }
  const hasLapsed = item.leases.some(({ name }) => name === AGENT_LEASE);
  const agent = hasLapsed ? 'lapsed' : isAgentSilent(item, now) ? 'released' : 'none';
  return { count: direct.length, names: direct, agent };
}

/** By instance id. One that has no item is left out. */
export async function readLeases(
  settings: TableSettings,
  ids: readonly string[],
  { session, now }: Subject,
): Promise<Map<string, InstanceLeases>> {
  const table = new LeaseTable(settings, session.send);
  const stored = new Map<string, StoredItem>();
  if (ids.length > KEYS_PER_CALL) {
    await table.scan({ ConsistentRead: false }, (id, item) => stored.set(id, item));
  } else {
    // DynamoDB reads at least one key in each call, or fails.
    for (let left = ids; left.length > 0;) {
      const { items, unprocessed } = await table.getMany(left);
      items.forEach((item, id) => stored.set(id, item));
      left = unprocessed;
    }
  }
  try {
    return new Map(ids.filter((id) => stored.has(id)).map((id) => [id, leasesIn(parseItem(stored.get(id)!), now)]));
  } catch (error) {
    throw new CliError('The lease table cannot be understood', (error as Error).message, EXIT.unreadable);
  }
}
