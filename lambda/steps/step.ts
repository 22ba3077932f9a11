import type { StepSettings } from '../../src/core/step-settings';
import type { Send } from '../aws/light-client';

/** The lifecycle action that a step works for. */
export interface StepAction {
  readonly groupName: string;
  readonly hookName: string;
  readonly instanceId: string;
  readonly transition: 'launch' | 'terminate';
  /** `EC2`, `AutoScalingGroup` or `WarmPool`, where known. */
  readonly origin?: string;
  readonly destination?: string;
  /** EC2 has warned that it is about to take this Spot instance back. */
  readonly spotWarning?: boolean;
}

/** Where an instance is, as EC2 last told. */
export interface InstanceAddress {
  readonly privateAddress?: string;
  readonly privateDnsName?: string;
  readonly zone?: string;
}

/** Times are milliseconds since the epoch. A step reads no other clock, so that a virtual one can drive it. */
export interface StepContext {
  readonly action: StepAction;
  /** Absent if EC2 has not described the instance yet. */
  readonly instance?: InstanceAddress;
  /** The same in every call for this step of this action, and different for any other. At most 64 of `A-Za-z0-9-`. */
  readonly runId: string;
  readonly now: number;
  readonly startedAt: number;
  /** If the step's first turn was lost, it was called before `startedAt`, but not before this. */
  readonly earliestCallAt: number;
  /** When the step should be done. After a Spot warning that is sooner than `giveUpAt`. */
  readonly deadline: number;
  /** When the hook stops calling the step. */
  readonly giveUpAt: number;
  /** Calls of this step that threw since it last returned. */
  readonly errorsInARow: number;
}

/** The step is not done yet, and will be called again. */
export interface Waiting<State> {
  readonly status: 'waiting';
  readonly detail: string;
  /** Small JSON, which the next call is given. */
  readonly state?: State;
  /** Seconds until the next call. The hook waits longer in a long run, or when many actions share a rate limit. */
  readonly retryAfter?: number;
  /** The latest time for the next call, whatever the hook's pace. A step may ask this only a few times in a run. */
  readonly callBy?: number;
  /** The step can see that it will not finish without someone's help. The hook reports that in `HookStalled`. */
  readonly stalled?: boolean;
}

/** `failed` is a definite answer. Anything less is thrown, and the step is called again with its last state. */
export type StepOutcome<State> =
  | { readonly status: 'done'; readonly detail?: string }
  | { readonly status: 'failed'; readonly detail: string }
  | Waiting<State>;

/** A step's way to AWS. */
export interface Connection {
  readonly send: Send;
  /** Fires when this call of the step is over. `send` obeys it, and so must anything else that the step opens. */
  readonly abortSignal: AbortSignal;
}

/**
 * One look at the world, with no waiting of its own. Each `*.step.ts` file exports one as `step`.
 * A file may also export `cancel`, which gets the same arguments when the hook gives up on the step.
 */
export type Step<Settings extends StepSettings = StepSettings, State = unknown>
  = (settings: Settings, state: State | undefined, context: StepContext & Connection) => Promise<StepOutcome<State>>;

/** Calls a step of any kind once. */
export type RunStep = (settings: StepSettings, state: unknown, context: StepContext) => Promise<StepOutcome<unknown>>;

/** Cancels whatever a step of any kind has under way. */
export type CancelStep = (settings: StepSettings, state: unknown, context: StepContext) => Promise<void>;
