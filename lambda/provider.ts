/** The custom resources that a stack needs at deploy time. `src/private/provider.ts` says what each is for. */
import { createHash } from 'node:crypto';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import pRetry from 'p-retry';
import { RESOURCE_TYPES, SERVICE_LINKED_ROLE, type DetachmentProperties } from '../src/core/names';
import { configFromEnvironment } from './aws/environment';
import { lightClient } from './aws/light-client';
import { detach } from './provider/detach';
import { ensureServiceLinkedRole } from './provider/service-linked-role';

/** What is left of the function's three minutes is for the response: without one, CloudFormation waits an hour. */
const WORK_TIMEOUT_MS = 90_000;
const RESPONSE_TIMEOUT_MS = 10_000;

/** CloudFormation does not promise to keep the order of an object's keys. */
function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Returns the resource's physical id. */
async function serve(event: CloudFormationCustomResourceEvent): Promise<string> {
  const { ResourceType: type, ResourceProperties: properties } = event;
  const abortSignal = AbortSignal.timeout(WORK_TIMEOUT_MS);
  if (event.RequestType === 'Delete') {
    if (type === RESOURCE_TYPES.detachment) {
      const config = configFromEnvironment();
      const send = lightClient({ ...config, maxAttempts: config.maxAttempts ?? 8 }, abortSignal);
      await detach(send, event.StackId, properties as unknown as DetachmentProperties);
    }
    return event.PhysicalResourceId;
  }
  if (type === RESOURCE_TYPES.detachment) return event.LogicalResourceId;
  if (type === RESOURCE_TYPES.digest) {
    return createHash('sha256').update(JSON.stringify(properties.Values, withSortedKeys)).digest('hex');
  }
  await ensureServiceLinkedRole(abortSignal);
  return SERVICE_LINKED_ROLE;
}

export async function handler(event: CloudFormationCustomResourceEvent): Promise<void> {
  const { StackId, RequestId, LogicalResourceId, ResponseURL } = event;
  const outcome = await serve(event).then(
    (PhysicalResourceId) => ({ Status: 'SUCCESS', PhysicalResourceId }),
    (error: Error) => ({
      Status: 'FAILED',
      Reason: error.message.slice(0, 1500),
      PhysicalResourceId: 'PhysicalResourceId' in event ? event.PhysicalResourceId : RequestId,
    }),
  );
  // Bytes, so that fetch adds no content type: the URL is signed for none.
  const body = Buffer.from(JSON.stringify({ StackId, RequestId, LogicalResourceId, ...outcome }));
  await pRetry(async () => {
    const signal = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
    const response = await fetch(ResponseURL, { method: 'PUT', body, signal });
    if (!response.ok) throw new Error(`CloudFormation refused the response with HTTP ${response.status}`);
  }, { retries: 4 });
}
