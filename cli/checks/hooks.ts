/** Reading lifecycle hooks and their activities. */
import type { Activity, LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { TRANSITIONS, type HookMetadata, type Transition } from '../../src/core/hook-settings';

export function transitionOfHook({ LifecycleTransition }: LifecycleHook): Transition {
  return LifecycleTransition === TRANSITIONS.launch.name ? 'launch' : 'terminate';
}

/** What a hook of this library says of itself. Undefined for any other, and for one with the user's own metadata. */
export function metadataOf({ NotificationMetadata }: LifecycleHook): HookMetadata | undefined {
  try {
    const metadata = JSON.parse(NotificationMetadata ?? '');
    return metadata.cdkScaleIn ? metadata : undefined;
  } catch {
    return undefined;
  }
}

/** This library names a hook after its stack and a hash of the construct's path. */
export function mayBeOurs(hook: LifecycleHook): boolean {
  return metadataOf(hook) !== undefined || /-[0-9a-f]{12}$/.test(hook.LifecycleHookName!);
}

export function instanceOf({ Description = '' }: Activity): string | undefined {
  return /\bi-[0-9a-z]+\b/.exec(Description)?.[0];
}

export function transitionOfActivity({ StatusCode, Description = '' }: Activity): Transition | undefined {
  // The SDK's list of statuses lacks this one.
  if ((StatusCode as string) === 'MidTerminatingLifecycleAction') return 'terminate';
  if (Description.startsWith('Terminating')) return 'terminate';
  return Description.startsWith('Launching') ? 'launch' : undefined;
}
