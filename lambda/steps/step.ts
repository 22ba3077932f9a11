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
  /** A Spot warning started or cut short this drain. */
  readonly spotWarning?: boolean;
}

/** Times are milliseconds since the epoch. A step reads no other clock, so that tests and the simulator can drive it. */
export interface StepContext {
  readonly action: StepAction;
  /** The same in every call for this step of this action, and different for any other. At most 64 of `A-Za-z0-9-`. */
  readonly runId: string;
  readonly now: number;
  readonly startedAt: number;
  /** When the hook gives up on this step. */
  readonly deadline: number;
  /** Calls of this step that threw since it last returned. */
  readonly errorsInARow: number;
}

export type StepOutcome<State> =
  | { readonly status: 'done'; readonly detail?: string }
    /** A definite answer. Anything less is thrown, and the step is called again with the state that it last returned. */
  | { readonly status: 'failed'; readonly detail: string }
    /** `state` is small JSON. `retryAfter`, in seconds, is a wish: the hook waits longer where its history limit demands. */
  | { readonly status: 'waiting'; readonly detail: string; readonly state?: State; readonly retryAfter?: number };

/** A step's way to AWS. */
export interface Connection {
  readonly send: Send;
  /** Fires when this call of the step is over. `send` obeys it, and so must anything else that the step opens. */
  readonly abortSignal: AbortSignal;
}

/** One look at the world, with no waiting of its own. Each `*.step.ts` file exports one as `step`. */
export type Step<Settings extends StepSettings = StepSettings, State = unknown>
  = (settings: Settings, state: State | undefined, context: StepContext & Connection) => Promise<StepOutcome<State>>;

/** Calls a step of any kind once. */
export type RunStep = (settings: StepSettings, state: unknown, context: StepContext) => Promise<StepOutcome<unknown>>;
