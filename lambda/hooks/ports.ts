import type { HookResult, Transition } from '../../src/core/hook-settings';
import type { CancelStep, RunStep, StepAction } from '../steps/step';
import type { Ec2Instance, StepReport } from './run';

/** How a lifecycle action ended. There is one for each action. */
export interface HookRecord {
  readonly groupName: string;
  readonly hookName: string;
  readonly instanceId: string;
  readonly transition: Transition;
  /** Absent if something else ended the action before the steps were over. */
  readonly result?: HookResult;
  /** Auto Scaling acknowledged the result. */
  readonly completed: boolean;
  readonly seconds: number;
  readonly timedOut: boolean;
  readonly failedSteps: number;
  readonly spotWarning: boolean;
  readonly steps: readonly StepReport[];
}

export interface OpenRun {
  readonly instanceId: string;
  /** Milliseconds since the epoch. */
  readonly startedAt: number;
}

/**
 * Everything that `advance` does to the world. Any call that returns a promise may fail.
 * The simulator, which has no rate limits, commands or alarms, leaves out the optional ones.
 */
export interface Ports {
  /** Milliseconds since the epoch. */
  now(): number;
  /** False if Auto Scaling knows of no such action. With no token, it is whichever action holds the instance. */
  heartbeat(action: StepAction, token: string | undefined): Promise<boolean>;
  /** As `heartbeat`. */
  complete(action: StepAction, token: string | undefined, result: HookResult): Promise<boolean>;
  /** Such as `Terminating:Wait`, or nothing if the instance has left the group. */
  lifecycleState(action: StepAction): Promise<string | undefined>;
  instance(action: StepAction): Promise<Ec2Instance>;
  /** The hook's runs, oldest first. The list is a few minutes old at most, or if `fresh` a few seconds. */
  openRuns?(fresh: boolean): Promise<readonly OpenRun[]>;
  runStep: RunStep;
  cancelStep?: CancelStep;
  /** Progress and passing errors, for people. */
  note(action: StepAction, message: string): void;
  /** The action has stopped making progress. */
  stalled?(action: StepAction, reason: string): void;
  record(record: HookRecord): void;
}
