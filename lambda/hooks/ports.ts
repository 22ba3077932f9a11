import type { HookResult, Transition } from '../../src/core/hook-settings';
import type { RunStep, StepAction } from '../steps/step';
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

/** Everything that `advance` does to the world. Any call that returns a promise may fail. */
export interface Ports {
  /** Milliseconds since the epoch. */
  now(): number;
  /** False if Auto Scaling knows of no such action. Without a token, it means whichever action of the hook holds the instance. */
  heartbeat(action: StepAction, token: string | undefined): Promise<boolean>;
  /** As `heartbeat`. */
  complete(action: StepAction, token: string | undefined, result: HookResult): Promise<boolean>;
  /** Such as `Terminating:Wait`, or nothing if the instance has left the group. */
  lifecycleState(action: StepAction): Promise<string | undefined>;
  instance(action: StepAction): Promise<Ec2Instance>;
  /** When EC2 takes the instance back, if a warning has come since the action was claimed. Asked only of Spot instances. */
  reclaimAt(action: StepAction): Promise<number | undefined>;
  runStep: RunStep;
  /** Progress and passing errors, for people. */
  note(action: StepAction, message: string): void;
  record(record: HookRecord): void;
}

export const describeError = (error: unknown): string => (error instanceof Error ? `${error.name}: ${error.message}` : String(error));
