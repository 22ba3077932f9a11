import { createHash } from 'node:crypto';
import type { HookPlan, HookResult } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';

/** What is known of a lifecycle action when it is claimed. Times are milliseconds since the epoch. */
export interface Claim {
  readonly action: StepAction;
  readonly startedAt: number;
  /** Only an event carries the token. */
  readonly token?: string;
  /** Without a token, the action is the one that holds the instance in this lifecycle state. */
  waitState?: string;
  /** When EC2 takes the instance back. A Spot warning can start a run before there is any action, and so with neither of the above. */
  reclaimAt?: number;
}

export interface StepReport {
  readonly step: string;
  readonly status: 'done' | 'failed' | 'timedOut' | 'skipped';
  readonly detail?: string;
  readonly seconds: number;
}

export interface StepProgress {
  readonly startedAt: number;
  /** The step is not called again before this. */
  dueAt: number;
  state?: unknown;
  detail?: string;
  errorsInARow: number;
  failingSince?: number;
}

export interface Ec2Instance {
  /** EC2's state, or `unknown` if EC2 does not list the instance. */
  readonly state: string;
  readonly spot: boolean;
}

/** The state of one execution. It passes through Step Functions as JSON, and later releases must go on with it. */
export interface Run extends Claim {
  readonly version: 1;
  readonly id: string;
  /** Where to look for a Spot warning. The machine names the function, so the function's settings cannot name the machine. */
  readonly stateMachineArn?: string;
  /** The state machine reads these two, and nothing else. */
  done: boolean;
  waitSeconds: number;

  turns: number;
  /** Fixed on the first turn, so that a deployment does not change the steps under a run. */
  plan?: HookPlan;
  /** One for each step that has ended, and so also the index of the current step. */
  reports: readonly StepReport[];
  step?: StepProgress;
  instance?: Ec2Instance;
  /** EC2 has listed the instance in no reply since then, nor in any before, but it is too soon to call it gone. */
  unlistedSince?: number;
  /** Set once the steps are over. All that remains is to complete the action. */
  verdict?: { readonly result: HookResult; readonly at: number };

  /** The action has been seen open since it was claimed. */
  confirmed?: boolean;
  checkedAt?: number;
  /** The last check suggested that a later action has taken this one's place. */
  doubted?: boolean;
}

export function newRun(claim: Claim): Run {
  const { action, startedAt, token } = claim;
  const id = createHash('sha256').update([action.hookName, action.instanceId, startedAt, token].join()).digest('hex').slice(0, 32);
  return { ...claim, version: 1, id, done: false, waitSeconds: 0, turns: 0, reports: [] };
}
