/** The target of a hook's EventBridge rules. */
import type { DispatchSettings } from '../src/core/hook-settings';
import { settingsFromEnvironment } from './aws/settings';
import { dispatch, type DispatchPorts } from './hooks/dispatch';
import { executionsOf } from './hooks/executions';
import { describeMembers, heartbeat } from './hooks/lifecycle';
import { drop, note } from './hooks/log';
import { OwnGroups } from './hooks/own-groups';

const settings = settingsFromEnvironment<DispatchSettings>();
const groups = new OwnGroups(settings);

const ports: DispatchPorts = {
  now: () => Date.now(),
  executions: executionsOf(settings.stateMachineArn),
  heartbeat,
  isOurs: (name) => groups.has(name),
  member: async (instanceId) => {
    const [member] = await describeMembers([instanceId]);
    return member && { groupName: member.AutoScalingGroupName!, instanceId, state: member.LifecycleState! };
  },
  waiting: (claimed) => groups.waiting(claimed),
  note,
  drop,
};

export const handler = (event: unknown): Promise<void> => dispatch(event, settings, ports);
