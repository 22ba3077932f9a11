import { setTimeout as sleep } from 'node:timers/promises';
import { CreateServiceLinkedRoleCommand, GetRoleCommand, IAMClient } from '@aws-sdk/client-iam';
import { SERVICE_LINKED_ROLE } from '../../src/core/names';

/** IAM is eventually consistent, and Lambda refuses a principal that it cannot see yet. */
const PROPAGATION_MS = 15_000;

/**
 * Creates Auto Scaling's service-linked role if it is missing.
 *
 * A permissions boundary may deny either call. If we can neither see the role nor create it, the deployment goes on:
 * nearly every account has it, and without it Lambda refuses the invoke permission, so nothing is left half done.
 */
export async function ensureServiceLinkedRole(abortSignal: AbortSignal): Promise<void> {
  const iam = new IAMClient({ maxAttempts: 5 });
  const state = await iam.send(new GetRoleCommand({ RoleName: SERVICE_LINKED_ROLE }), { abortSignal }).then(
    () => 'present',
    ({ name }: Error) => (name.startsWith('NoSuchEntity') ? 'missing' : 'unknown'),
  );
  if (state === 'present') return;
  try {
    const create = new CreateServiceLinkedRoleCommand({ AWSServiceName: 'autoscaling.amazonaws.com' });
    await iam.send(create, { abortSignal });
  } catch (error) {
    const { name, message } = error as Error;
    const exists = name.startsWith('EntityAlreadyExists') || (name.startsWith('InvalidInput') && /taken/.test(message));
    const isDeniedBlind = state === 'unknown' && name.startsWith('AccessDenied');
    if (isDeniedBlind) return;
    if (!exists) {
      throw new Error(`Could not create Auto Scaling's service-linked role (${error}). Create it with: aws iam create-service-linked-role --aws-service-name autoscaling.amazonaws.com. If the account has it, set ensureServiceLinkedRole: false.`, { cause: error });
    }
  }
  // Even if another stack made it: that was a moment ago.
  await sleep(PROPAGATION_MS);
}
