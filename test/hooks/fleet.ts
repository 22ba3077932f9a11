/** A synthesized stack's rules, functions and state machines, at work against the stand-in on a virtual clock. */
import { GROUP, type Instance } from '../stand-in/account';
import { autoScaling } from '../stand-in/auto-scaling';
import { ec2 } from '../stand-in/ec2';
import { beginTransition, lifecycle, lifecycleState, openActions, type Action, type Route, type Transition } from '../stand-in/lifecycle';
import type { Call, StandIn } from '../stand-in/server';
import { stepFunctions, stepFunctionsState, type Execution } from '../stand-in/step-functions';
import type { Deployment } from '../support/deployment';
import { FunctionProcess } from '../support/function-process';
import { lifecycleEvent, matches, scheduledEvent, spotWarningEvent } from './events';
import { runMachine, type Progress } from './machine';
import { Timeline } from './timeline';

export const HOOK_APIS = [autoScaling, lifecycle, ec2, stepFunctions];

/** The SDK's retries would sleep in real time. The function's clock stands still during a call, so that runs repeat exactly. */
const FUNCTION_ENV = { AWS_MAX_ATTEMPTS: '1', NODE_OPTIONS: '--import=data:text/javascript,Date.now=()=>0' };

export interface TransitionOptions extends Route {
  /** EventBridge loses the event. */
  lost?: boolean;
}

export class Fleet extends Timeline {
  /** Every line of JSON that a function wrote. */
  public readonly logs: any[] = [];
  /** What functions threw. */
  public readonly errors: Error[] = [];
  /** The AWS calls of each function, by logical id. */
  public readonly callsBy = new Map<string, Call[]>();
  public readonly progress = new Map<Execution, Progress>();
  /** Whether scheduled rules fire. */
  public sweeps = true;
  /** Return true to lose what the function answered to the state machine, which then asks again. */
  public losesReply = (_output: any) => false;

  private readonly rules: any[];

  /** @param processes execution environments to reuse, which the caller stops */
  constructor(public readonly aws: StandIn, public readonly deployment: Deployment, private readonly processes = new Map<string, FunctionProcess>()) {
    super(aws);
    aws.enforceRates = false;
    const { hooks } = aws.account.state(lifecycleState);
    deployment.ids('AWS::AutoScaling::AutoScalingGroup').forEach((id, n) => {
      const name = n === 0 ? GROUP : id;
      Object.assign(aws.account.group(name).tags, deployment.tagsOf(id));
      hooks.push(...(deployment.properties(id).LifecycleHookSpecificationList ?? []).map((hook: any) => ({ ...hook, AutoScalingGroupName: name })));
    });
    hooks.push(...deployment.ids('AWS::AutoScaling::LifecycleHook').map((id) => deployment.properties(id)));
    this.rules = deployment.ids('AWS::Events::Rule').map((id) => deployment.properties(id));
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

  /** Gives an event to every rule that matches it. */
  public async send(event: any): Promise<void> {
    for (const rule of this.rules) if (rule.EventPattern && matches(rule.EventPattern, event)) await this.fire(rule, event);
  }

  public async sweep(): Promise<void> {
    for (const rule of this.rules) if (rule.ScheduleExpression === 'rate(1 minute)') await this.fire(rule, scheduledEvent(this.now));
  }

  /** Runs until every action and execution has ended. Throws if that takes longer than `seconds`. */
  public async settle(seconds = 4 * 3600): Promise<void> {
    const settled = () => openActions(this.aws).length === 0 && this.executions.every(({ status }) => status !== 'RUNNING');
    await this.run(seconds, settled);
    if (!settled()) throw new Error(`Still waiting after ${seconds} s. The last log line: ${JSON.stringify(this.logs.at(-1))}`);
  }

  /** Calls a function by ARN or logical id. Gives nothing if it throws. */
  public async invoke(fn: string, event: unknown): Promise<any> {
    const deployed = this.deployment.function(fn.split(':').pop()!);
    const key = JSON.stringify([deployed.directory.split('asset.').pop(), deployed.environment]);
    if (!this.processes.has(key)) this.processes.set(key, new FunctionProcess(deployed, { ...this.aws.env, ...FUNCTION_ENV }));
    const from = this.aws.calls.length;
    const invocation = await this.processes.get(key)!.invoke(event, { clockOffset: this.now }).catch((error) => void this.errors.push(error));
    this.callsBy.set(deployed.logicalId, [...this.callsBy.get(deployed.logicalId) ?? [], ...this.aws.calls.slice(from)]);
    this.logs.push(...(invocation?.logs ?? []).filter((line) => line.startsWith('{')).map((line) => JSON.parse(line)));
    return invocation?.result;
  }

  /** Only for a fleet that was not made by `useHooks`. */
  public async stop(): Promise<void> {
    await Promise.all([...this.processes.values()].map((process) => process.stop()));
  }

  protected override notice(): void {
    for (const execution of this.executions.filter((one) => !this.progress.has(one))) {
      const definition = JSON.parse(this.deployment.properties(execution.stateMachineArn.split(':').pop()!).DefinitionString);
      const progress = { historyEvents: 0, data: JSON.parse(execution.input) };
      this.progress.set(execution, progress);
      const machine = runMachine(definition, progress, async (arn, input) => {
        const output = await this.invoke(arn, input);
        return this.losesReply(output) ? undefined : output;
      });
      const resume = async () => {
        if (execution.status !== 'RUNNING') return;
        const next = await machine.next();
        if (next.done) execution.status = next.value;
        else this.after(next.value, resume);
      };
      this.after(0, resume);
    }
  }

  private begin(instance: Instance, transition: Transition, { lost, ...route }: TransitionOptions): Action {
    const actions = beginTransition(this.aws, instance, transition, route);
    for (const action of lost ? [] : actions) this.after(0, () => this.send(lifecycleEvent(action)));
    return actions[0];
  }

  private async fire(rule: any, event: any): Promise<void> {
    for (const { Arn } of rule.Targets) await this.invoke(Arn, event);
  }

  private scheduleSweep(): void {
    this.after(60, async () => {
      this.scheduleSweep();
      if (this.sweeps) await this.sweep();
    });
  }
}

/** Seconds from an action's start to its end. */
export const lengthOf = ({ startedAt, endedAt }: Action) => (endedAt! - startedAt) / 1000;
