import type { InvokeStepSettings } from '../../src/core/step-settings';
import { excerpt, invokeFunction } from '../signals/lambda-api';
import { addressesOf } from './addresses';
import type { Step } from './step';

interface Reply {
  readonly status?: unknown;
  readonly detail?: unknown;
  readonly state?: unknown;
  readonly retryAfterSeconds?: number;
}

/** The state travels through every transition of the hook's execution. */
const MAX_STATE_BYTES = 8192;
const DEFAULT_RETRY_SECONDS = 15;

export const step: Step<InvokeStepSettings> = async ({ arn }, state, context) => {
  const { action, runId, deadline, send } = context;
  const { groupName, hookName, instanceId, transition, origin, destination, spotWarning = false } = action;
  const { privateAddress, privateDnsName, zone } = await addressesOf(context);
  const request = {
    autoScalingGroupName: groupName,
    lifecycleHookName: hookName,
    instanceId,
    privateIpAddress: privateAddress,
    privateDnsName,
    availabilityZone: zone,
    transition,
    origin,
    destination,
    spotWarning,
    runId,
    deadline: new Date(deadline).toISOString(),
    state,
  };
  const reply = await invokeFunction(send, arn, request) as Reply | null;
  if (reply === null) return { status: 'done' };

  const status = typeof reply.status === 'string' ? reply.status.toLowerCase() : undefined;
  const detail = typeof reply.detail === 'string' ? excerpt(reply.detail) : `the function answered "${status}"`;
  if (status === 'done' || status === 'failed') return { status, detail };
  // Only a definite answer ends the step, so a reply that we cannot read is an error, and is asked for again.
  if (status !== 'waiting') {
    const answer = excerpt(JSON.stringify(reply));
    throw new Error(`${arn} answered ${answer}, but its status must be "done", "failed" or "waiting"`);
  }
  const size = Buffer.byteLength(JSON.stringify(reply.state ?? null));
  if (size > MAX_STATE_BYTES) {
    throw new Error(`${arn} answered with ${size} bytes of state, but at most ${MAX_STATE_BYTES} are kept. Store the rest under runId.`);
  }
  const { retryAfterSeconds: wish } = reply;
  const retryAfter = Number.isFinite(wish) ? Math.max(1, Math.ceil(wish!)) : DEFAULT_RETRY_SECONDS;
  return { status, detail, state: reply.state, retryAfter };
};
