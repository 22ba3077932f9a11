import { describeInstances, MAX_IDS, type Instance } from '../aws/ec2';
import { Batches } from './batches';
import type { ReadContext, Reading } from './reader';

/** The account's bucket holds 100 describe calls and gains 20 a second; the user's own tools need it too. */
const LIMITS = { largest: MAX_IDS, requests: 45, keptForProtections: 10 };

/** EC2's time grows with the ids, so a call's first reading is spread over up to twenty small requests. */
const idsPerFirstRequest = (ids: number) => Math.max(50, Math.ceil(ids / 20));

/**
 * Visits each id as its batch arrives, with no instance if EC2 does not know it.
 * An id is described once a call, whoever asks. Ids in a batch that fails are not visited.
 */
export async function visitInstances(
  reading: Pick<Reading, 'ids' | 'protects' | 'skip'>,
  context: ReadContext,
  visit: (id: string, instance: Instance | undefined) => void,
): Promise<void> {
  const replyOf = context.call.get('ec2', () => new Map<string, Promise<Map<string, Instance>>>());
  const batches = Batches.of(context, 'ec2', LIMITS);
  const ids = reading.ids.filter((id) => !replyOf.has(id));
  const most = replyOf.size === 0 ? idsPerFirstRequest(ids.length) : MAX_IDS;
  // No batch mixes zones, because in a zone's outage EC2 fails every request that names an instance there.
  for (const batch of batches.split({ ...reading, ids }, most, context.zoneOf)) {
    const reply = batches.watch(batch, describeInstances(context.send, batch));
    for (const id of batch) replyOf.set(id, reply);
  }

  await Promise.all([...Map.groupBy(reading.ids, (id) => replyOf.get(id))].map(([reply, its]) =>
    reply?.then((found) => its.forEach((id) => visit(id, found.get(id))), context.failed)));
}
