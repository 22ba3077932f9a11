import type { FunctionSettings } from '../../src/core/signal-settings';
import { excerpt, invokeFunction } from './lambda-api';
import { chunks, type ReadContext, type Reading, type SignalReader } from './reader';

/** Few requests, because each may be a cold start and takes from the account's concurrency. */
const IDS_PER_REQUEST = 5000;
const REQUESTS_PER_CALL = 20;

async function ask(arn: string, instanceIds: readonly string[], put: Reading['put'], { send, groupName, cause, failed }: ReadContext): Promise<void> {
  const reply = await invokeFunction(send, arn, { autoScalingGroupName: groupName, cause, instanceIds });
  const values = (reply as { values?: Record<string, unknown> } | null)?.values;
  if (typeof values !== 'object' || values === null || Array.isArray(values)) {
    throw new Error(`${arn} answered ${excerpt(JSON.stringify(reply))}, but must answer {"values": {INSTANCE_ID: NUMBER}}`);
  }
  for (const id of instanceIds) put(id, Number.isFinite(values[id]) ? values[id] as number : 'missing');
  const odd = instanceIds.find((id) => !Number.isFinite(values[id] ?? 0));
  if (odd) failed(new Error(`${arn} answered ${excerpt(JSON.stringify(values[odd]))} for ${odd}, which is not a number`));
}

export const read: SignalReader<FunctionSettings> = async ({ arn }, { ids, put, skip }, context) => {
  const made = context.call.get(`function ${arn}`, () => ({ requests: 0 }));
  await Promise.all(chunks(ids, IDS_PER_REQUEST).map((batch) =>
    (made.requests++ < REQUESTS_PER_CALL ? ask(arn, batch, put, context).catch(context.failed) : skip(batch))));
};
