import pRetry from 'p-retry';
import { liveLeases, parseItem, type StoredItem } from '../../src/core/lease-item';
import type { LeasesSettings } from '../../src/core/signal-settings';
import { LeaseTable } from '../leases/table';
import { chunks, type Source } from './source';

type Found = (id: string, item: StoredItem | undefined) => void;

const KEYS_PER_REQUEST = 100;
/** A key costs a read unit, and a scan one for about 25 items. Past this many keys in a call, the whole table is cheaper and sooner read. */
const MOST_KEYS_PER_CALL = 1000;
const SCAN_SEGMENTS = 8;

async function readKeys(table: LeaseTable, ids: readonly string[], found: Found, signal: AbortSignal): Promise<void> {
  let left = ids;
  await pRetry(async () => {
    const { items, unprocessed } = await table.getMany(left);
    for (const id of left) if (!unprocessed.includes(id)) found(id, items.get(id));
    left = unprocessed;
    if (left.length > 0) throw Object.assign(new Error(`DynamoDB left ${left.length} of ${ids.length} keys unprocessed`), { name: 'UnprocessedKeys' });
  }, { retries: 5, minTimeout: 10, randomize: true, signal, shouldRetry: ({ error }) => error.name === 'UnprocessedKeys' });
}

async function readTable(table: LeaseTable): Promise<Map<string, StoredItem>> {
  const items = new Map<string, StoredItem>();
  await Promise.all(Array.from({ length: SCAN_SEGMENTS }, (_, Segment) =>
    table.scan({ ConsistentRead: true, Segment, TotalSegments: SCAN_SEGMENTS }, (id, item) => items.set(id, item))));
  return items;
}

export const read: Source<LeasesSettings> = async (settings, { ids, put }, { send, now, call, failed, abortSignal }) => {
  const table = new LeaseTable(settings, send);
  const found: Found = (id, item) => {
    try {
      put(id, item ? liveLeases(parseItem(item), now).length : 0);
    } catch (error) {
      failed(error);
    }
  };

  const soFar = call.get(`leases ${settings.table}`, (): { keys: number; scan?: Promise<Map<string, StoredItem>> } => ({ keys: 0 }));
  const scans = soFar.keys + ids.length > MOST_KEYS_PER_CALL;
  // The most urgent go by key even beside a scan, which gives nothing until all of it is in.
  const byKey = scans ? ids.slice(0, soFar.scan ? 0 : KEYS_PER_REQUEST) : ids;
  soFar.keys += ids.length;

  const reads = chunks(byKey, KEYS_PER_REQUEST).map((batch) => readKeys(table, batch, found, abortSignal));
  if (scans) reads.push((soFar.scan ??= readTable(table)).then((items) => ids.slice(byKey.length).forEach((id) => found(id, items.get(id)))));
  await Promise.all(reads.map((reading) => reading.catch(failed)));
};
