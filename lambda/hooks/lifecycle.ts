/** Auto Scaling's lifecycle actions and states. */
import {
  AutoScalingClient,
  CompleteLifecycleActionCommand,
  DescribeAutoScalingInstancesCommand,
  paginateDescribeWarmPool,
  RecordLifecycleActionHeartbeatCommand,
  type AutoScalingInstanceDetails,
  type Instance,
} from '@aws-sdk/client-auto-scaling';
import type { HookResult } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';
import { CLIENT_CONFIG } from './clients';

export const autoScaling = new AutoScalingClient(CLIENT_CONFIG);

function identify({ groupName, hookName, instanceId }: StepAction, token: string | undefined) {
  return { AutoScalingGroupName: groupName, LifecycleHookName: hookName, ...(token ? { LifecycleActionToken: token } : { InstanceId: instanceId }) };
}

/** Auto Scaling has no error code of its own for an action or a group that is not there. */
function unlessAbsent(error: Error): false {
  if (error.name === 'ValidationError' && /^No active Lifecycle Action found|\bnot found\b/i.test(error.message)) return false;
  throw error;
}

export function heartbeat(action: StepAction, token: string | undefined): Promise<boolean> {
  return autoScaling.send(new RecordLifecycleActionHeartbeatCommand(identify(action, token))).then(() => true, unlessAbsent);
}

export function complete(action: StepAction, token: string | undefined, result: HookResult): Promise<boolean> {
  return autoScaling.send(new CompleteLifecycleActionCommand({ ...identify(action, token), LifecycleActionResult: result })).then(() => true, unlessAbsent);
}

/** Takes up to 50 ids, and leaves out those in no group. */
export async function describeMembers(ids: string[]): Promise<AutoScalingInstanceDetails[]> {
  return (await autoScaling.send(new DescribeAutoScalingInstancesCommand({ InstanceIds: ids }))).AutoScalingInstances ?? [];
}

/** Those in the pool, and those on their way into it. */
export async function describeWarmPool(groupName: string): Promise<Instance[]> {
  const instances = [];
  for await (const page of paginateDescribeWarmPool({ client: autoScaling }, { AutoScalingGroupName: groupName })) instances.push(...page.Instances ?? []);
  return instances;
}

export async function lifecycleState({ groupName, instanceId, origin, destination }: StepAction): Promise<string | undefined> {
  const [member] = await describeMembers([instanceId]);
  if (member) return member.AutoScalingGroupName === groupName ? member.LifecycleState : undefined;
  const warm = [origin, destination].includes('WarmPool') && await describeWarmPool(groupName).catch(unlessAbsent);
  return warm ? warm.find(({ InstanceId }) => InstanceId === instanceId)?.LifecycleState : undefined;
}
