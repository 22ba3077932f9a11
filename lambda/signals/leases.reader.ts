import pRetry from 'p-retry';
import { countJobs, idleSeconds, parseItem, type StoredItem } from '../../src/core/lease-item';
import { chunks } from '../../src/core/lists';
import type { IdleTimeSettings, LeasesSettings } from '../../src/core/signal-settings';
import { LeaseTable } from '../leases/table';
import type { SignalReader } from './reader';

type Found = (id: string, item: StoredItem | undefined) => void;
type Scan = (ids: readonly string[], found: Found) => Promise<void>;

const KEYS_PER_REQUEST = 100;
/**
 * A key costs a read unit, and a scan one for about 25 items.
 * Past this many keys in a call, the whole table is cheaper and sooner read.
 */
const MOST_KEYS_PER_CALL = 1000;
const SCAN_SEGMENTS = 8;
const NO_ITEM = { leases: [] };

async function readKeys(table: LeaseTable, ids: readonly string[], found: Found, signal: AbortSignal): Promise<void> {
  let left = ids;
  await pRetry(
    async () => {
      const { items, unprocessed } = await table.getMany(left);
      for (const id of left) if (!unprocessed.includes(id)) found(id, items.get(id));
      left = unprocessed;
      if (left.length > 0)
        throw Object.assign(new Error(`DynamoDB left ${left.length} of ${ids.length} keys unprocessed`), {
          name: 'UnprocessedKeys',
        });
    },
    {
      retries: 5,
      minTimeout: 10,
      randomize: true,
      signal,
      shouldRetry: ({ error }) => error.name === 'UnprocessedKeys',
    },
  );
}

/**
 * One scan, shared by the waves of a call.
 * An item counts as soon as it comes, and the lack of one only when every page is in.
 *
 * @param isInGroup such an instance's item is given even if no wave has asked for it yet, which saves the later waves
 */
function startScan(table: LeaseTable, isInGroup: (id: string) => boolean): Scan {
  const items = new Map<string, StoredItem>();
  const waves: Array<{ open: Set<string>; found: Found }> = [];
  const done = Promise.all(Array.from({ length: SCAN_SEGMENTS }, (_, Segment) =>
    table.scan({ ConsistentRead: true, Segment, TotalSegments: SCAN_SEGMENTS }, (id, item) => {
      items.set(id, item);
      for (const { open, found } of waves) if (open.delete(id) || isInGroup(id)) found(id, item);
    })));

  return async (ids, found) => {
    const open = new Set<string>();
    for (const id of ids) {
      if (items.has(id)) found(id, items.get(id));
      else open.add(id);
    }
    waves.push({ open, found });
    await done;
    for (const id of open) found(id, undefined);
  };
}

export const read: SignalReader<LeasesSettings | IdleTimeSettings> = async (settings, { ids, put }, context) => {
  const { send, now, call, failed, abortSignal, zoneOf } = context;
  const table = new LeaseTable(settings, send);
  const factOf = settings.kind === 'leases' ? countJobs : idleSeconds;
  const found: Found = (id, item) => {
    try {
      put(id, factOf(item ? parseItem(item) : NO_ITEM, now));
    } catch (error) {
      failed(error);
    }
  };

  const soFar = call.get(`leases ${settings.table}`, (): { keys: number; scan?: Scan } => ({ keys: 0 }));
  const scans = soFar.keys + ids.length > MOST_KEYS_PER_CALL;
  // The most urgent go by key even beside a scan, which may not end in time.
  const byKey = scans ? ids.slice(0, soFar.scan ? 0 : KEYS_PER_REQUEST) : ids;
  soFar.keys += ids.length;

  const reads = chunks(byKey, KEYS_PER_REQUEST).map((batch) => readKeys(table, batch, found, abortSignal));
  if (scans) {
    soFar.scan ??= startScan(table, (id) => zoneOf?.(id) !== undefined);
    reads.push(soFar.scan(ids.slice(byKey.length), found));
  }
  await Promise.all(reads.map((reading) => reading.catch(failed)));
};
