/** The advance function: the engine's ports, on AWS. */
import type { HookPlan } from '../../src/core/hook-settings';
import { completeAction, describeMembers, describeWarmPool, falseIfAbsent, recordHeartbeat } from '../aws/auto-scaling';
import { describeInstance } from '../aws/ec2';
import type { Send } from '../aws/light-client';
import { stepsOver } from '../steps';
import type { StepAction } from '../steps/step';
import { advance } from './advance';
import { executionsOf } from './executions';
import { logNote, logRecord, logStall } from './log';
import { sharedOpenRuns } from './open-runs';
import type { Ports } from './ports';
import type { Run } from './run';
import { sendOnce, type Runtime } from './runtime';

async function lifecycleState(send: Send, { groupName, instanceId, origin, destination }: StepAction) {
  const [member] = await describeMembers(send, [instanceId]);
  if (member) return member.groupName === groupName ? member.state : undefined;
  const mayBeWarm = origin === 'WarmPool' || destination === 'WarmPool';
  const warmPool = mayBeWarm && await describeWarmPool(send, groupName).catch(falseIfAbsent);
  return warmPool ? warmPool.find(({ id }) => id === instanceId)?.state : undefined;
}

function portsOf(runtime: Runtime, stateMachineArn: string): Ports {
  const { now, connect, write } = runtime;
  const send = sendOnce(runtime);
  return {
    now,
    heartbeat: (action, token) => recordHeartbeat(send, { ...action, token }),
    complete: (action, token, result) => completeAction(send, { ...action, token }, result),
    lifecycleState: (action) => lifecycleState(send, action),
    instance: async ({ instanceId }) => {
      const found = await describeInstance(send, instanceId);
      const { state = 'unknown', privateAddress, privateDnsName, zone } = found ?? {};
      return { state, privateAddress, privateDnsName, zone };
    },
    openRuns: sharedOpenRuns(executionsOf(send, stateMachineArn).running, now),
    ...stepsOver(connect),
    note: (action, message) => logNote(write, action, message),
    stalled: (action, reason) => logStall(write, action, reason),
    record: (record) => logRecord(write, record),
  };
}

/** @param replaced ports for a test to script */
export function advanceFunction(plan: HookPlan, runtime: Runtime, replaced?: Partial<Ports>) {
  let ports: Ports | undefined;
  return async (run: Run): Promise<Run> => {
    ports ??= { ...portsOf(runtime, run.stateMachineArn!), ...replaced };
    return advance(run, plan, ports);
  };
}
