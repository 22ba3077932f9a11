import type { FunctionSettings } from '../../src/core/signal-settings';
import { Batches } from './batches';
import { excerpt, invokeFunction } from './lambda-api';
import type { ReadContext, Reading, SignalReader } from './reader';

/** Few requests, because each may be a cold start and takes from the account's concurrency. */
const LIMITS = { largest: 5000, requests: 20 };

async function ask(arn: string, ids: readonly string[], put: Reading['put'], context: ReadContext): Promise<void> {
  const { send, groupName, cause, failed } = context;
  const reply = await invokeFunction(send, arn, { autoScalingGroupName: groupName, cause, instanceIds: ids });
  const values = (reply as { values?: Record<string, unknown> } | null)?.values;
  if (typeof values !== 'object' || values === null || Array.isArray(values)) {
    const answered = excerpt(JSON.stringify(reply));
    throw new Error(`${arn} answered ${answered}, but must answer {"values": {INSTANCE_ID: NUMBER}}`);
  }
  for (const id of ids) put(id, Number.isFinite(values[id]) ? values[id] as number : 'missing');
  const odd = ids.find((id) => !Number.isFinite(values[id] ?? 0));
  if (odd) {
    failed(new Error(`${arn} answered ${excerpt(JSON.stringify(values[odd]))} for ${odd}, which is not a number`));
  }
}

export const read: SignalReader<FunctionSettings> = async ({ arn }, reading, context) => {
  const batches = Batches.of(context, arn, LIMITS);
  await Promise.all(batches.split(reading).map((batch) =>
    batches.watch(batch, ask(arn, batch, reading.put, context)).catch(context.failed)));
};
