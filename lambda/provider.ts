/** The custom resources that a stack needs at deploy time. Deleting one changes nothing. */
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateServiceLinkedRoleCommand, IAMClient } from '@aws-sdk/client-iam';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import pRetry from 'p-retry';
import { RESOURCE_TYPES } from '../src/core/names';

/** IAM is eventually consistent, and Lambda refuses a principal that it cannot see yet. */
const PROPAGATION_MS = 15_000;
const REQUEST_TIMEOUT_MS = 10_000;

async function ensureServiceLinkedRole(): Promise<void> {
  try {
    const iam = new IAMClient({ maxAttempts: 5, requestHandler: { requestTimeout: REQUEST_TIMEOUT_MS, throwOnRequestTimeout: true } });
    await iam.send(new CreateServiceLinkedRoleCommand({ AWSServiceName: 'autoscaling.amazonaws.com' }));
    await sleep(PROPAGATION_MS);
  } catch (error) {
    const { name, message } = error as Error;
    if (name.startsWith('InvalidInput') && /taken/.test(message)) return;
    throw new Error(`Could not create Auto Scaling's service-linked role (${error}). If the account has it, set ensureServiceLinkedRole: false.`);
  }
}

async function physicalId(event: CloudFormationCustomResourceEvent): Promise<string> {
  if (event.RequestType === 'Delete') return event.PhysicalResourceId;
  if (event.ResourceType === RESOURCE_TYPES.digest) {
    return createHash('sha256').update(JSON.stringify(event.ResourceProperties.Values)).digest('hex');
  }
  await ensureServiceLinkedRole();
  return 'AWSServiceRoleForAutoScaling';
}

export async function handler(event: CloudFormationCustomResourceEvent): Promise<void> {
  const { StackId, RequestId, LogicalResourceId, ResponseURL } = event;
  const outcome = await physicalId(event).then(
    (PhysicalResourceId) => ({ Status: 'SUCCESS', PhysicalResourceId }),
    (error: Error) => ({ Status: 'FAILED', Reason: error.message.slice(0, 1000), PhysicalResourceId: 'PhysicalResourceId' in event ? event.PhysicalResourceId : RequestId }),
  );
  // Bytes, so that fetch adds no content type: the URL is signed for none.
  const body = Buffer.from(JSON.stringify({ StackId, RequestId, LogicalResourceId, ...outcome }));
  await pRetry(async () => {
    const response = await fetch(ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`CloudFormation refused the response with HTTP ${response.status}`);
  }, { retries: 4 });
}
