/** A lifecycle hook as plain data: what its construct, its handlers and the CLI agree on. Times are in seconds. */
import type { StepSettings } from './step-settings';

export type Transition = 'launch' | 'terminate';
export type HookResult = 'CONTINUE' | 'ABANDON';

/** What a hook does for each lifecycle action. */
export interface HookPlan {
  readonly steps: readonly StepSettings[];
  readonly timeout: number;
  readonly onFailure: HookResult;
}

/** Which lifecycle actions are a hook's own, and where they go. */
export interface DispatchSettings {
  readonly hookName: string;
  readonly transition: Transition;
  /** A group that waits for the hook cannot be named in it, so it is known by its tags. */
  readonly group: { readonly name: string } | { readonly tags: Readonly<Record<string, string>> };
  readonly stateMachineArn: string;
  /** The lease table whose cordons the dispatch function lifts, for the drain hook of a `WorkLeases`. */
  readonly leases?: { readonly table: string; readonly keyPrefix: string };
}

/** A hook's `NotificationMetadata`, unless the user gave some. It tells a reader of the live hook what to expect. */
export interface HookMetadata {
  readonly cdkScaleIn: 1;
  readonly timeout: number;
  readonly completedBy: 'steps' | 'instance' | 'target';
}

export const TRANSITIONS = {
  launch: { name: 'autoscaling:EC2_INSTANCE_LAUNCHING', detailType: 'EC2 Instance-launch Lifecycle Action' },
  terminate: { name: 'autoscaling:EC2_INSTANCE_TERMINATING', detailType: 'EC2 Instance-terminate Lifecycle Action' },
} as const;

/** The events that tell of an instance on its way into service. */
export const RETURN_EVENTS = [TRANSITIONS.launch.detailType, 'EC2 Instance Launch Successful'];

export const SPOT_WARNING = 'EC2 Spot Instance Interruption Warning';
export const SPOT_NOTICE = 120;

export const MIN_HEARTBEAT_TIMEOUT = 30;
export const MAX_HEARTBEAT_TIMEOUT = 7200;
/** Auto Scaling ends every action after this long, whatever its heartbeats. */
export const MAX_TIMEOUT = 48 * 3600;
/** Time for an action to be noticed and completed, beyond what its steps take. */
export const MARGIN = 300;

/** Long enough that a hook of under two hours needs no heartbeat at all. */
export function heartbeatTimeout(timeout: number): number {
  return Math.min(timeout + MARGIN, MAX_HEARTBEAT_TIMEOUT);
}

/** A drain step leaves five minutes to each later one, but no more than a third of the time to them all. */
export function secondsForLaterSteps(stepCount: number, index: number, totalSeconds: number): number {
  const later = stepCount - 1 - index;
  return later > 0 ? later * Math.min(300, totalSeconds / 3 / (stepCount - 1)) : 0;
}
