/** A synthesized stack's rules, functions and state machines, at work against the stand-in on a virtual clock. */
import { GROUP } from '../stand-in/account';
import { lifecycleState } from '../stand-in/lifecycle';
import type { Call, StandIn } from '../stand-in/server';
import type { Execution } from '../stand-in/step-functions';
import type { Deployment } from '../support/deployment';
import { FunctionProcess, type Invocation } from '../support/function-process';
import { BaseFleet } from './base-fleet';
import { matches, scheduledEvent } from './events';
import { runMachine } from './machine';

export { HOOK_APIS, lengthOf } from './base-fleet';

/** Retries would sleep in real time. The function's clock stands still during a call, so that runs repeat exactly. */
const FUNCTION_ENV = { AWS_MAX_ATTEMPTS: '1', NODE_OPTIONS: '--import=data:text/javascript,Date.now=()=>0' };

export class Fleet extends BaseFleet {
  /** The AWS calls of each function, by logical id. */
  public readonly callsBy = new Map<string, Call[]>();
  /** Those that did not throw. */
  public readonly invocations: Array<Invocation & { logicalId: string }> = [];
  /** Return true to lose what the function answered to the state machine, which then asks again. */
  public losesReply = (_output: any) => false;

  private readonly rules: any[];

  /** @param processes execution environments to reuse, which the caller stops */
  constructor(
    aws: StandIn,
    public deployment: Deployment,
    private readonly processes = new Map<string, FunctionProcess>(),
  ) {
    super(aws);
    const { hooks } = aws.account.state(lifecycleState);
    deployment.ids('AWS::AutoScaling::AutoScalingGroup').forEach((id, n) => {
      const name = n === 0 ? GROUP : id;
      Object.assign(aws.account.group(name).tags, deployment.tagsOf(id));
      const { LifecycleHookSpecificationList = [] } = deployment.properties(id);
      hooks.push(...LifecycleHookSpecificationList.map((hook: any) => ({ ...hook, AutoScalingGroupName: name })));
    });
    hooks.push(...deployment.ids('AWS::AutoScaling::LifecycleHook').map((id) => deployment.properties(id)));
    this.rules = deployment.ids('AWS::Events::Rule').map((id) => deployment.properties(id));
  }

  public async send(event: any): Promise<void> {
    for (const rule of this.rules) {
      if (rule.EventPattern && matches(rule.EventPattern, event)) await this.fire(rule, event);
    }
  }

  public async sweep(): Promise<void> {
    for (const rule of this.rules) {
      if (rule.ScheduleExpression === 'rate(1 minute)') await this.fire(rule, scheduledEvent(this.now));
    }
  }

  public execute(execution: Execution): Promise<void> {
    const { DefinitionString } = this.deployment.properties(execution.stateMachineArn.split(':').pop()!);
    return runMachine(JSON.parse(DefinitionString), execution, this, async (arn, input) => {
      const output = await this.invoke(arn, input);
      return this.losesReply(output) ? undefined : output;
    });
  }

  /** Calls a function by ARN or logical id. Gives nothing if it throws. */
  public async invoke(fn: string, event: unknown): Promise<any> {
    const deployed = this.deployment.function(fn.split(':').pop()!);
    const key = JSON.stringify([deployed.directory.split('asset.').pop(), deployed.environment]);
    if (!this.processes.has(key)) {
      this.processes.set(key, new FunctionProcess(deployed, { ...this.aws.env, ...FUNCTION_ENV }));
    }
    const from = this.aws.calls.length;
    const invocation = await this.hold(this.processes.get(key)!.invoke(event, { clockOffset: this.now }))
      .catch((error) => void this.errors.push(error));
    const { logicalId } = deployed;
    if (invocation) this.invocations.push({ ...invocation, logicalId });
    this.callsBy.set(logicalId, [...this.callsBy.get(logicalId) ?? [], ...this.aws.calls.slice(from)]);
    this.logs.push(...(invocation?.logs ?? []).filter((line) => line.startsWith('{')).map((line) => JSON.parse(line)));
    return invocation?.result;
  }

  /** Only for a fleet that was not made by `useHooks`. */
  public async stop(): Promise<void> {
    await Promise.all([...this.processes.values()].map((process) => process.stop()));
  }

  private async fire(rule: any, event: any): Promise<void> {
    for (const { Arn } of rule.Targets) await this.invoke(Arn, event);
  }
}
