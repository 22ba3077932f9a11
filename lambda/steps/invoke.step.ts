import type { InvokeStepSettings } from '../../src/core/step-settings';
import { excerpt, invokeFunction } from '../signals/lambda-api';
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

export const step: Step<InvokeStepSettings> = async ({ arn }, state, { action, runId, deadline, send }) => {
  const { groupName, hookName, instanceId, transition, origin, destination, spotWarning = false } = action;
  const request = {
    autoScalingGroupName: groupName,
    lifecycleHookName: hookName,
    instanceId,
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
  if (status !== 'waiting') throw new Error(`${arn} answered ${excerpt(JSON.stringify(reply))}, but its status must be "done", "failed" or "waiting"`);
  const size = Buffer.byteLength(JSON.stringify(reply.state ?? null));
  if (size > MAX_STATE_BYTES) throw new Error(`${arn} answered with ${size} bytes of state, but at most ${MAX_STATE_BYTES} are kept. Store the rest under runId.`);
  const { retryAfterSeconds: wish } = reply;
  return { status, detail, state: reply.state, retryAfter: Number.isFinite(wish) ? Math.max(1, Math.ceil(wish!)) : DEFAULT_RETRY_SECONDS };
};
