/** The real dispatch and advance functions in this process, where calls take virtual time and so overlap. */
import { setMaxListeners } from 'node:events';
import { advanceFunction } from '../../lambda/hooks/advance-function';
import { dispatchFunction } from '../../lambda/hooks/dispatch-function';
import { isThrottle } from '../../lambda/hooks/errors';
import type { Send } from '../../lambda/aws/light-client';
import type { Runtime } from '../../lambda/hooks/runtime';
import { loadStep } from '../../lambda/steps';
import type { RunStep } from '../../lambda/steps/step';
import { heartbeatTimeout, RETURN_EVENTS, TRANSITIONS } from '../../src/core/hook-settings';
import type { DispatchSettings, HookPlan, Transition } from '../../src/core/hook-settings';
import { loopDefinition } from '../../src/hooks/state-machine';
import { GROUP } from '../stand-in/account';
import { lifecycleState } from '../stand-in/lifecycle';
import { StandIn, type Api } from '../stand-in/server';
import { stepFunctionsState, type Execution } from '../stand-in/step-functions';
import { ACCOUNT, REGION } from '../support/loopback';
import { BaseFleet, HOOK_APIS } from './base-fleet';
import { scheduledEvent } from './events';
import { runMachine } from './machine';

export { lengthOf } from './base-fleet';

export interface HookOptions {
  /** In place of the real steps. */
  runStep?: RunStep;
  /** Makes it the drain hook of a `WorkLeases`, whose dispatch function is also the keeper. */
  leases?: DispatchSettings['leases'];
  /** Default: the transition. */
  hookName?: string;
  /** The hook knows its group by name, and not by CloudFormation's tags. */
  imported?: boolean;
}

/** Lambda's execution environments: each takes one call at a time, and the one used last is used next. */
function environments<Input, Output>(create: () => (input: Input) => Promise<Output>) {
  const idle: Array<ReturnType<typeof create>> = [];
  return (input: Input) => {
    const handler = idle.pop() ?? create();
    return handler(input).finally(() => idle.push(handler));
  };
}

const GROUP_TAGS = { 'aws:cloudformation:stack-id': 'stack', 'aws:cloudformation:logical-id': 'Group' };

const machineOf = (transition: Transition) => `arn:aws:states:${REGION}:${ACCOUNT}:stateMachine:${transition}`;
const copy = (value: any) => JSON.parse(JSON.stringify(value));

export class MemoryFleet extends BaseFleet {
  /** Awaited before each AWS call arrives, and again after. It may sleep, or throw to lose the request or the reply. */
  public travel: () => unknown = () => {};
  /** Asked after each turn. The state machine then takes that turn again. */
  public losesReply = (_output: any) => false;
  /** The client that retries makes three attempts at a throttled call, and so does Lambda at a failed event. */
  public retries = false;

  private readonly hooks = new Map<string, { listensTo(event: any): boolean; dispatch: any; advance: any }>();

  constructor(moreApis: Api[] = [], origin?: number) {
    super(new StandIn([...HOOK_APIS, ...moreApis]), origin);
    this.aws.account.group().tags = { ...GROUP_TAGS };
  }

  /** Adding it again is a deployment: running executions go on in the new functions. */
  public addHook(transition: Transition, plan: HookPlan, options: HookOptions = {}): void {
    const { runStep, leases, hookName = transition, imported } = options;
    const stateMachineArn = machineOf(transition);
    if (!this.hooks.has(stateMachineArn)) {
      this.aws.account.state(lifecycleState).hooks.push({
        AutoScalingGroupName: GROUP,
        LifecycleHookName: hookName,
        LifecycleTransition: TRANSITIONS[transition].name,
        HeartbeatTimeout: heartbeatTimeout(plan.timeout),
        DefaultResult: plan.onFailure,
      });
    }
    // Loading takes real time, in which the clock must not run on.
    void this.hold(Promise.all(plan.steps.map(loadStep)));
    const group = imported ? { name: GROUP } : { tags: GROUP_TAGS };
    const settings = { hookName, transition, group, stateMachineArn, leases };
    const runtime = this.runtime();
    this.hooks.set(stateMachineArn, {
      listensTo: (event) => event.source !== 'aws.autoscaling' || event.detail.LifecycleHookName === hookName
        || (leases !== undefined && RETURN_EVENTS.includes(event['detail-type'])),
      dispatch: environments(() => dispatchFunction(settings, runtime)),
      advance: environments(() => advanceFunction(plan, runtime, runStep && { runStep })),
    });
  }

  /** Await it only in a task, since it may take virtual time. What a dispatch function throws goes to `errors`. */
  public async send(event: any): Promise<void> {
    await Promise.all([...this.hooks.values()].filter((hook) => hook.listensTo(event)).map(async ({ dispatch }) => {
      for (const delay of this.retries ? [0, 60, 120] : [0]) {
        if (delay > 0) await this.sleep(delay);
        if (await dispatch(event).then(() => true, (error: Error) => void this.errors.push(error))) return;
      }
    }));
  }

  /** Calls one hook's dispatch function, whatever the event. */
  public dispatch(transition: Transition, event: unknown): Promise<void> {
    return this.hooks.get(machineOf(transition))!.dispatch(event);
  }

  /** An execution that was started before the test. Nothing runs it. */
  public addExecution(transition: Transition, name: string, state: object, status = 'RUNNING'): Execution {
    const stateMachineArn = machineOf(transition);
    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
    const input = JSON.stringify({ ...state, stateMachineArn });
    const execution = { executionArn, stateMachineArn, name, input, status, startDate: this.now / 1000 };
    this.aws.account.state(stepFunctionsState).executions.set(executionArn, execution);
    return execution;
  }

  public sweep(): Promise<void> {
    return this.send(scheduledEvent(this.now));
  }

  public execute(execution: Execution): Promise<void> {
    return runMachine(loopDefinition('advance'), execution, this, async (_, run) => {
      const output = copy(await this.hooks.get(execution.stateMachineArn)!.advance(copy(run)));
      return this.losesReply(output) ? undefined : output;
    });
  }

  private runtime(): Runtime {
    const send = this.aws.connect(() => this.travel());
    const retrying: Send = async (call) => {
      for (const delay of this.retries ? [0.25, 0.5] : []) {
        try {
          return await send(call);
        } catch (error) {
          if (!isThrottle(error)) throw error;
          await this.sleep(delay);
        }
      }
      return send(call);
    };
    const { signal } = new AbortController();
    setMaxListeners(0, signal);
    return {
      now: () => this.now,
      send: retrying,
      connect: (look) => look(send, signal),
      write: (line) => this.logs.push(line),
    };
  }
}
