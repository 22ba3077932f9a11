/** Lifts the cordon of an instance that is back in service, and clears away what dead instances and crashes leave. */
import { defaultEndpointResolver } from '@aws-sdk/client-auto-scaling/dist-es/endpoint/endpointResolver';
import pMap from 'p-map';
import { parseItem, type Cordon, type LeaseItem, type StoredItem } from '../../src/core/lease-item';
import type { Send } from '../aws/light-client';
import { itemsOf, queryProtocol, type XmlList } from '../aws/query-protocol';
import { chunks } from '../signals/reader';
import { LeaseTable, type TableSettings } from './table';
import { fateOf, forgottenLeases, isSettled } from './upkeep';

/** A launch event of any group, or the schedule's. */
export interface KeeperEvent {
  readonly time?: string;
  readonly detail?: { readonly EC2InstanceId?: string };
}

export interface KeeperContext {
  readonly send: Send;
  /** Milliseconds since the epoch. */
  readonly now: number;
  log(instanceId: string, what: string): void;
}

const IDS_PER_REQUEST = 50;
const WRITES_AT_ONCE = 8;

const autoScaling = queryProtocol({
  signingName: 'autoscaling',
  version: '2011-01-01',
  resolveEndpoint: defaultEndpointResolver,
});

async function lifecycleStates(ids: readonly string[], send: Send): Promise<Map<string, string>> {
  const { AutoScalingInstances } = await send(
    autoScaling<{ AutoScalingInstances: XmlList<'member', { InstanceId: string; LifecycleState: string }> }>(
      'DescribeAutoScalingInstances',
      Object.fromEntries(ids.map((id, n) => [`InstanceIds.member.${n + 1}`, id])),
    ),
  );
  return new Map(
    itemsOf(AutoScalingInstances, 'member').map(({ InstanceId, LifecycleState }) => [InstanceId, LifecycleState]),
  );
}

/**
 * An event only says where to look.
 * The item is read first and the instance's state second, and the write holds only if the cordon is
 * still the one that was read, so a late or repeated event cannot undo a newer drain.
 * The schedule makes up for a lost one.
 */
export async function keepTable(settings: TableSettings, event: KeeperEvent, context: KeeperContext): Promise<void> {
  const { send, log } = context;
  const now = context.now / 1000;
  const table = new LeaseTable(settings, send);
  const launched = event.detail?.EC2InstanceId;
  const launchedAt = launched ? Date.parse(event.time ?? '') / 1000 : undefined;

  const errors: unknown[] = [];
  const cordoned: Array<{ id: string; item: LeaseItem; cordon: Cordon }> = [];
  const littered: Array<{ id: string; item: LeaseItem }> = [];
  const visit = (id: string, stored: StoredItem | undefined) => {
    try {
      const item = parseItem(stored ?? {});
      if (item.cordon && isSettled(item.cordon, now, launchedAt)) cordoned.push({ id, item, cordon: item.cordon });
      if (!item.cordon && forgottenLeases(item, now).length > 0) littered.push({ id, item });
    } catch (error) {
      errors.push(error);
    }
  };
  if (launched) visit(launched, await table.get(launched));
  else await table.scan({ ConsistentRead: false }, visit);

  const each = <Entry>(entries: Entry[], concurrency: number, work: (entry: Entry) => Promise<void>) =>
    pMap(entries, (entry) => work(entry).catch((error) => errors.push(error)), { concurrency });

  // One request at a time: the account's other tools share Auto Scaling's rate limit.
  await each(chunks(cordoned, IDS_PER_REQUEST), 1, async (batch) => {
    const states = await lifecycleStates(batch.map(({ id }) => id), send);
    await each(batch, WRITES_AT_ONCE, async ({ id, item, cordon }) => {
      const fate = fateOf(cordon, item, states.get(id), now);
      if (fate === 'lift' && (await table.liftCordon(id, cordon)))
        log(id, `cordon lifted: ${states.get(id) ?? 'in no group'}`);
      if (fate === 'delete') await table.deleteItem(id, cordon);
    });
  });
  await each(littered, WRITES_AT_ONCE, async ({ id, item }) => {
    const leases = forgottenLeases(item, now);
    if (await table.removeLeases(id, leases)) log(id, `lapsed leases removed: ${leases.map(({ name }) => name).join(', ')}`);
  });
  if (errors.length > 0) throw new AggregateError(errors, `${errors.length} reads or writes failed, first: ${errors[0]}`);
}
