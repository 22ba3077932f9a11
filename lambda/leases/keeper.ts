/**
 * The keeper lifts the cordon of an instance that is back in service, clears away what dead instances and crashes
 * leave, and reports agents that are down.
 */
import { MetricUnit } from '@aws-lambda-powertools/metrics';
import pMap from 'p-map';
import { parseItem, type LeaseItem, type StoredItem } from '../../src/core/lease-item';
import { chunks } from '../../src/core/lists';
import { LEASE_METRICS } from '../../src/core/names';
import { describeMembers, MEMBERS_PER_REQUEST } from '../aws/auto-scaling';
import type { Send } from '../aws/light-client';
import { metricsOfGroup } from '../aws/metrics';
import { LeaseTable, type TableSettings } from './table';
import { fateOf, forgottenLeases, isAgentDown, isOldEnoughToLift } from './upkeep';

/** A launch event of any group, or the schedule's. */
export interface KeeperEvent {
  readonly time?: string;
  readonly detail?: { readonly EC2InstanceId?: string };
}

export interface KeeperContext {
  readonly send: Send;
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** Writes a line of JSON to the log. */
  write(line: object): void;
}

interface Entry {
  readonly id: string;
  readonly item: LeaseItem;
}

const WRITES_AT_ONCE = 8;

function agentsDownMetric(groupName: string, count: number): object {
  const metrics = metricsOfGroup(groupName);
  metrics.addMetric(LEASE_METRICS.agentsDown, MetricUnit.Count, count);
  return metrics.serializeMetrics();
}

/**
 * An event only says where to look. The keeper reads the item first and the instance's state second, and lifts only
 * the cordon that it read. So a late or repeated event cannot undo a newer drain. The schedule makes up for a lost one.
 */
export async function keepTable(settings: TableSettings, event: KeeperEvent, context: KeeperContext): Promise<void> {
  const { send, write } = context;
  const log = (instanceId: string, message: string) => write({ record: 'leases', instanceId, message });
  const now = Math.floor(context.now / 1000);
  const table = new LeaseTable(settings, send);
  const launched = event.detail?.EC2InstanceId;
  const launchedAt = launched ? Date.parse(event.time ?? '') / 1000 : undefined;

  const errors: unknown[] = [];
  const each = <Value>(values: Value[], concurrency: number, work: (value: Value) => Promise<void>) =>
    pMap(values, (value) => work(value).catch((error) => errors.push(error)), { concurrency });

  /** What becomes of these depends on the instance's state. */
  const toDescribe: Entry[] = [];
  const littered: Entry[] = [];
  const visit = (id: string, stored: StoredItem | undefined) => {
    try {
      const item = parseItem(stored ?? {});
      const mayLift = item.cordon && isOldEnoughToLift(item.cordon, now, launchedAt);
      if (mayLift || (!launched && isAgentDown(item, now))) toDescribe.push({ id, item });
      if (!item.cordon && forgottenLeases(item, now).length > 0) littered.push({ id, item });
    } catch (error) {
      errors.push(error);
    }
  };
  if (launched) visit(launched, await table.get(launched));
  else await table.scan({ ConsistentRead: false }, visit);

  const agentsDown = new Map<string, number>();
  // One request at a time: the account's other tools share Auto Scaling's rate limit.
  await each(chunks(toDescribe, MEMBERS_PER_REQUEST), 1, async (batch) => {
    const members = await describeMembers(send, batch.map(({ id }) => id));
    await each(batch, WRITES_AT_ONCE, async ({ id, item }) => {
      const member = members.find((found) => found.id === id);
      if (item.cordon) {
        const fate = fateOf(item.cordon, item, member?.state, now);
        if (fate === 'delete') await table.deleteItem(id, item.cordon);
        const lifted = fate === 'lift' && await table.liftCordon(id, item.cordon, now);
        if (lifted) log(id, `cordon lifted: ${member?.state ?? 'in no group'}`);
      } else if (member?.state === 'InService') {
        log(id, 'the lease agent is down, so the instance refuses every job');
        agentsDown.set(member.groupName, (agentsDown.get(member.groupName) ?? 0) + 1);
      }
    });
  });
  for (const [groupName, count] of agentsDown) write(agentsDownMetric(groupName, count));

  await each(littered, WRITES_AT_ONCE, async ({ id, item }) => {
    const leases = forgottenLeases(item, now);
    const names = leases.map(({ name }) => name).join(', ');
    if (await table.removeLeases(id, leases)) log(id, `lapsed leases removed: ${names}`);
  });
  if (errors.length > 0) throw new AggregateError(errors, `${errors.length} reads or writes failed, first: ${errors[0]}`);
}
