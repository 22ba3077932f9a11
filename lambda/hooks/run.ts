/** A run is a hook's work on one lifecycle action. Its state is the JSON that passes through the state machine. */
import { createHash } from 'node:crypto';
import type { HookPlan, HookResult } from '../../src/core/hook-settings';
import type { InstanceAddress, StepAction } from '../steps/step';

/** What is known of a lifecycle action when it is claimed. Times are milliseconds since the epoch. */
export interface Claim {
  action: StepAction;
  readonly startedAt: number;
  /** Only an event carries the token. */
  readonly token?: string;
  /** Without a token, the action is the one that holds the instance in this lifecycle state. */
  waitState?: string;
  /** After a Spot warning, when EC2 takes the instance back. */
  reclaimAt?: number;
}

/** `advance.ts` has the diagram. */
export type Phase = 'queued' | 'checking' | 'working' | 'completing' | 'cleaningUp' | 'ended';

export interface StepReport {
  readonly step: string;
  readonly status: 'done' | 'failed' | 'timedOut' | 'skipped';
  readonly detail?: string;
  readonly seconds: number;
}

/** A series of calls that have all failed. */
export interface Failures {
  errorsInARow: number;
  failingSince?: number;
  /** The last error or, for a step that is not failing, its last answer. */
  detail?: string;
}

/** A step that has begun and not ended. */
export interface StepProgress extends Failures {
  /** Its place in the plan. */
  readonly index: number;
  readonly startedAt: number;
  /** The step is not called again before this. */
  dueAt: number;
  /** These three are as the step last returned them. */
  state?: unknown;
  callBy?: number;
  stalled?: boolean;
}

export interface Ec2Instance extends InstanceAddress {
  /** EC2's state, or `unknown` if EC2 does not list the instance. */
  readonly state: string;
}

/** Executions outlive deployments, so `upgradeRun` has to fill in whatever a release adds here. */
export interface Run extends Claim {
  readonly version: 1;
  readonly id: string;
  /** The machine names the advance function, so that function's settings cannot name the machine. */
  readonly stateMachineArn?: string;
  /** The state machine reads these two, and nothing else. */
  done: boolean;
  waitSeconds: number;

  phase: Phase;
  /** How many times this execution has called the advance function. */
  turns: number;
  /** Fixed on the first turn, so that a deployment does not change the steps under a run. */
  plan?: HookPlan;

  /** When the run leaves the queue. */
  queuedUntil?: number;
  /** Time in the queue, and time lost to throttling. Neither counts towards the hook's timeout. */
  queuedMs?: number;
  throttledMs?: number;
  /** How many runs the hook had at the last look. They share the account's rate limits. */
  crowd?: number;

  /** The action has been seen open since it was claimed. */
  confirmed?: boolean;
  checkedAt?: number;
  /** At the last check, the hook held the instance but refused the run's token. */
  doubted?: boolean;
  /** Of the run's own calls, which keep the action open, complete it and cancel steps. */
  failures?: Failures;
  instance?: Ec2Instance;
  /** EC2 has never listed the instance to this run, which has been asking since then. */
  unlistedSince?: number;

  /** One for each step that has ended or been set aside, in the order of the plan. */
  reports: readonly StepReport[];
  lastReportAt?: number;
  step?: StepProgress;
  /** Unfinished steps that made way for later ones after a Spot warning. The run comes back to them. */
  setAside?: readonly StepProgress[];
  /** Unfinished steps that the run has given up on, and has yet to cancel. */
  toCancel?: readonly StepProgress[];
  /** Set once the steps are over. */
  verdict?: { readonly result: HookResult; readonly at: number };
}

export function newRun(claim: Claim): Run {
  const { action, startedAt, token } = claim;
  const hash = createHash('sha256').update([action.hookName, action.instanceId, startedAt, token].join());
  const id = hash.digest('hex').slice(0, 32);
  return { version: 1, id, done: false, waitSeconds: 0, phase: 'queued', turns: 0, reports: [], ...claim };
}

/** A stored state in today's form. The first release stored no phase, but its other fields tell. */
export function upgradeRun(stored: Run): Run {
  if (stored?.version !== 1) {
    throw new Error(`This is not the state of a hook that this release can run: its version is ${stored?.version}.`);
  }
  if (stored.phase) return stored;
  const { done, verdict, turns, step, doubted, unlistedSince, reports } = stored;
  if (turns === 0 && !done) return { ...stored, phase: 'queued' };
  const mustCheck = !step || doubted || unlistedSince !== undefined;
  const phase = done ? 'ended' : verdict ? 'completing' : mustCheck ? 'checking' : 'working';
  return { ...stored, phase, queuedMs: 0, step: step && { ...step, index: reports.length } };
}

/** A Spot warning started the run, and Auto Scaling has not begun the action yet. */
export const isAheadOfAction = ({ token, waitState }: Run): boolean => !token && !waitState;
