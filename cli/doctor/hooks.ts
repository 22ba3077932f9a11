/** Reading lifecycle hooks and their activities. */
import type { Activity, LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { TRANSITIONS, type HookMetadata } from '../../src/core/hook-settings';

export const LAUNCH: string = TRANSITIONS.launch.name;
export const TERMINATE: string = TRANSITIONS.terminate.name;

export const isLaunch = (hook: LifecycleHook) => hook.LifecycleTransition === LAUNCH;

/** What a hook of this library says of itself; undefined for any other. */
export function ownHook({ NotificationMetadata }: LifecycleHook): HookMetadata | undefined {
  try {
    const metadata = JSON.parse(NotificationMetadata ?? '');
    return metadata.cdkScaleIn ? metadata : undefined;
  } catch {
    return undefined;
  }
}

export function instanceOf({ Description = '' }: Activity): string | undefined {
  return /\bi-[0-9a-z]+\b/.exec(Description)?.[0];
}

export function transitionOf({ StatusCode, Description = '' }: Activity): string | undefined {
  if ((StatusCode as string) === 'MidTerminatingLifecycleAction' || Description.startsWith('Terminating')) return TERMINATE;
  return Description.startsWith('Launching') ? LAUNCH : undefined;
}
