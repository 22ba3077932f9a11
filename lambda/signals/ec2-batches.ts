import { describeInstances, type Instance } from '../aws/ec2';
import type { ReadContext, Reading } from './reader';

const IDS_PER_REQUEST = 200;
/** The account's bucket holds 100 describe calls and gains 20 a second; the user's own tools need it too. */
const REQUESTS_PER_CALL = 45;
const KEPT_FOR_PROTECTIONS = 10;

type Batch = Promise<ReadonlyMap<string, Instance>>;

/** Most urgent first. No batch mixes zones, because in a zone's outage EC2 fails every request that names an instance there. */
function batchesByZone(ids: readonly string[], { zoneOf }: ReadContext): string[][] {
  const batches: string[][] = [];
  const filling = new Map<string | undefined, string[]>();
  for (const id of ids) {
    const zone = zoneOf?.(id);
    if ((filling.get(zone)?.length ?? IDS_PER_REQUEST) === IDS_PER_REQUEST) filling.set(zone, batches[batches.push([]) - 1]);
    filling.get(zone)!.push(id);
  }
  return batches;
}

/**
 * Visits each id as its batch arrives, with no instance if EC2 does not know it. An id is described once a call, whoever asks.
 * Ids in a batch that fails are not visited; those past the call's share of the rate limit are skipped.
 */
export async function visitInstances(
  { ids, skip, protects = true }: Pick<Reading, 'ids' | 'skip'> & { readonly protects?: boolean },
  context: ReadContext,
  visit: (id: string, instance: Instance | undefined) => void,
): Promise<void> {
  const state = context.call.get('ec2', () => ({ batchOf: new Map<string, Batch>(), requests: 0 }));
  for (const batch of batchesByZone(ids.filter((id) => !state.batchOf.has(id)), context)) {
    if (state.requests >= REQUESTS_PER_CALL - (protects ? 0 : KEPT_FOR_PROTECTIONS)) {
      skip(batch);
    } else {
      state.requests++;
      const described = describeInstances(context.send, batch);
      for (const id of batch) state.batchOf.set(id, described);
    }
  }

  const waiting = new Map<Batch, string[]>();
  for (const id of ids) {
    const batch = state.batchOf.get(id);
    if (batch) (waiting.get(batch) ?? waiting.set(batch, []).get(batch)!).push(id);
  }
  await Promise.all([...waiting].map(([batch, its]) => batch.then((found) => its.forEach((id) => visit(id, found.get(id))), context.failed)));
}
