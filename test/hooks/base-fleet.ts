/** Instances that launch and drain in the stand-in, on a virtual clock. A subclass supplies the hooks. */
import type { Instance } from '../stand-in/account';
import { autoScaling } from '../stand-in/auto-scaling';
import { ec2 } from '../stand-in/ec2';
import { beginTransition, lifecycle, openActions } from '../stand-in/lifecycle';
import type { Action, Route, Transition } from '../stand-in/lifecycle';
import type { StandIn } from '../stand-in/server';
import { stepFunctions, stepFunctionsState, type Execution } from '../stand-in/step-functions';
import { VirtualClock } from '../support/clock';
import { lifecycleEvent, spotWarningEvent } from './events';

export const HOOK_APIS = [autoScaling, lifecycle, ec2, stepFunctions];

export interface TransitionOptions extends Route {
  /** EventBridge loses the event. */
  lost?: boolean;
}

export abstract class BaseFleet extends VirtualClock {
  /** Every line of JSON that a function wrote. */
  public readonly logs: any[] = [];
  /** What functions threw. */
  public readonly errors: Error[] = [];
  /** Whether scheduled rules fire. */
  public sweeps = true;

  constructor(public readonly aws: StandIn, origin?: number) {
    super(origin);
    aws.clock = this;
    aws.enforceRates = false;
    aws.account.state(stepFunctionsState).onStart = (execution) => this.start(0, () => this.execute(execution));
    this.scheduleSweep();
  }

  /** The log record of each action that has ended. */
  public get records(): any[] {
    return this.logs.filter(({ record }) => record === 'hook');
  }

  public get executions(): Execution[] {
    return [...this.aws.account.state(stepFunctionsState).executions.values()];
  }

  /** Auto Scaling starts to terminate the instance. Nothing more happens until `run` or `settle`. */
  public drain(instance: Instance, options: TransitionOptions = {}): Action {
    return this.begin(instance, 'terminate', { origin: 'AutoScalingGroup', destination: 'EC2', ...options });
  }

  /** Auto Scaling brings the instance into service, or with `destination: 'WarmPool'` into the pool. */
  public launch(instance: Instance, options: TransitionOptions = {}): Action {
    return this.begin(instance, 'launch', { origin: 'EC2', destination: 'AutoScalingGroup', ...options });
  }

  public warnOfSpot(instance: Instance): Promise<void> {
    return this.send(spotWarningEvent(instance.id, this.now));
  }

  /** Runs until every action and execution has ended. Throws if that takes longer than `seconds`. */
  public async settle(seconds = 4 * 3600): Promise<void> {
    const { executions } = this.aws.account.state(stepFunctionsState);
    const settled = () => {
      for (const { status } of executions.values()) if (status === 'RUNNING') return false;
      return openActions(this.aws).length === 0;
    };
    await this.run(seconds, settled);
    if (!settled()) throw new Error(`Still waiting after ${seconds} s. Last logged: ${JSON.stringify(this.logs.at(-1))}`);
  }

  /** Gives an event to every hook that listens for it. */
  public abstract send(event: any): Promise<void>;

  public abstract sweep(): Promise<void>;

  /** Runs an execution that has been started, from its `state` if it has one. */
  public abstract execute(execution: Execution): Promise<void>;

  private begin(instance: Instance, transition: Transition, { lost, ...route }: TransitionOptions): Action {
    const actions = beginTransition(this.aws, instance, transition, route);
    for (const action of lost ? [] : actions) this.start(0, () => this.send(lifecycleEvent(action)));
    return actions[0];
  }

  private scheduleSweep(): void {
    this.start(60, () => {
      this.scheduleSweep();
      return this.sweeps && this.sweep();
    });
  }
}

/** Seconds from an action's start to its end. */
export const lengthOf = ({ startedAt, endedAt }: Action) => (endedAt! - startedAt) / 1000;
