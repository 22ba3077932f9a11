/** The real dispatch and engine with their ports in memory, where calls take virtual time and so overlap. */
import { setImmediate as nextTick } from 'node:timers/promises';
import { advance } from '../../lambda/hooks/advance';
import { dispatch } from '../../lambda/hooks/dispatch';
import { isWaiting } from '../../lambda/hooks/wait-states';
import type { RunStep } from '../../lambda/steps/step';
import { TRANSITIONS, heartbeatTimeout, type HookPlan, type Transition } from '../../src/core/hook-settings';
import { loopDefinition } from '../../src/hooks/state-machine';
import { Account, GROUP } from '../stand-in/account';
import { actionOf, endAction, lifecycleState, NO_ACTIVE_ACTION } from '../stand-in/lifecycle';
import { scheduledEvent } from './events';
import { runMachine } from './machine';
import { Timeline } from './timeline';

export interface Faults {
  /** Seconds that a call takes each way. */
  latency(): number;
  /** Asked before a call takes effect, and again after. A turn is a call too. */
  fails(call: string): boolean;
}

export class MemoryFleet {
  public readonly world = { account: new Account(), now: () => 0 };
  public readonly time = new Timeline(this.world);
  public readonly executions: Array<{ key: string; claim: any; status: string; historyEvents: number; data: any }> = [];
  private readonly dispatchers: Array<(event: unknown) => Promise<void>> = [];

  constructor(private readonly faults: Faults) {}

  /** Starts something that goes on beside the rest. */
  public after(seconds: number, begin: () => unknown): void {
    this.time.after(seconds, () => {
      begin();
      return nextTick();
    });
  }

  public sleep(seconds: number): Promise<void> {
    return new Promise((resolve) => this.after(seconds, resolve));
  }

  /** Every hook gets every event. Nothing retries one that fails. */
  public send(event: unknown): void {
    for (const handler of this.dispatchers) handler(event).catch(unlessFault);
  }

  public addHook(transition: Transition, plan: HookPlan, runStep: RunStep): void {
    const { account } = this.world;
    const hook = { AutoScalingGroupName: GROUP, LifecycleHookName: transition, LifecycleTransition: TRANSITIONS[transition].name };
    account.state(lifecycleState).hooks.push({ ...hook, HeartbeatTimeout: heartbeatTimeout(plan.timeout), DefaultResult: plan.onFailure });
    const open = ({ instanceId }: any, token?: string) => {
      try {
        return actionOf({ ...hook, ...(token ? { LifecycleActionToken: token } : { InstanceId: instanceId }) }, this.world);
      } catch (error) {
        if (error !== NO_ACTIVE_ACTION) throw error;
      }
    };
    const member = (id: string) => account.members().filter((one) => one.id === id)
      .map((one) => ({ groupName: GROUP, instanceId: id, state: one.lifecycleState }))[0];
    const find = (name: string) => this.executions.find(({ key }) => key === `${transition}:${name}`);
    const quiet = { now: () => this.time.now, note() {}, record() {}, drop() {} };

    const ports: any = { ...quiet, ...this.remote({
      heartbeat: (action, token) => open(action, token)?.heartbeats.push(this.time.now) !== undefined,
      complete: (action, token, result) => [open(action, token)].some((found) => found && (endAction(this.world, found, result, 'completion'), true)),
      lifecycleState: ({ instanceId }) => member(instanceId)?.state,
      instance: ({ instanceId }) => ({ state: account.instances.get(instanceId)!.state, spot: account.instances.get(instanceId)!.market === 'spot' }),
      reclaimAt: ({ instanceId }) => find(`${instanceId}-spot-warning`)?.claim.reclaimAt,
      runStep,
      isOurs: () => true,
      member,
      waiting: async (claimed) => {
        const waiting = account.members().filter((one) => isWaiting(transition, one.lifecycleState)).map(({ id }) => member(id));
        const taken = waiting.length > 0 && await claimed();
        return waiting.filter(({ instanceId }) => !taken.has(instanceId));
      },
    }) };
    const { turn } = this.remote({ turn: (run) => advance(run, plan, ports) });
    ports.executions = this.remote({
      start: (name, run) => !find(name) && Boolean(this.execute(`${transition}:${name}`, run, turn)),
      find: (name) => find(name) && { running: find(name)!.status === 'RUNNING', claim: find(name)!.claim },
      running: () => this.executions.filter(({ key, status }) => key.startsWith(transition) && status === 'RUNNING').map(({ key }) => key.split(':')[1]),
    });
    this.dispatchers.push((event) => dispatch(event, { hookName: transition, transition, group: { name: GROUP }, stateMachineArn: '' }, ports));
  }

  public sweepEachMinute(): void {
    this.after(60, () => {
      this.send(scheduledEvent(this.time.now));
      this.sweepEachMinute();
    });
  }

  private async execute(key: string, claim: any, turn: (run: any) => Promise<any>): Promise<void> {
    const copy = (value: any) => JSON.parse(JSON.stringify(value));
    const execution = { key, claim, status: 'RUNNING', historyEvents: 0, data: copy(claim) };
    this.executions.push(execution);
    const machine = runMachine(loopDefinition('advance'), execution, (_, run) => turn(copy(run)).then(copy, unlessFault));
    let next;
    while (!(next = await machine.next()).done) await this.sleep(next.value);
    execution.status = next.value;
  }

  private remote(calls: Record<string, (...args: any[]) => unknown>): any {
    const travel = async (name: string) => {
      const seconds = this.faults.latency();
      if (seconds > 0) await this.sleep(seconds);
      if (this.faults.fails(name)) throw FAULT;
    };
    return Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, async (...args: any[]) => {
      await travel(name);
      const result = await call(...args);
      await travel(name);
      return result;
    }]));
  }
}

const FAULT = new Error('Injected');

function unlessFault(error: unknown): undefined {
  if (error !== FAULT) throw error;
  return undefined;
}
