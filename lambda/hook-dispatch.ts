/** The target of a hook's EventBridge rules. */
import { RETURN_EVENTS, type DispatchSettings } from '../src/core/hook-settings';
import { settingsFromEnvironment } from './aws/settings';
import { dispatch, type DispatchPorts } from './hooks/dispatch';
import { executionsOf } from './hooks/executions';
import { describeMembers, heartbeat } from './hooks/lifecycle';
import { drop, note } from './hooks/log';
import { OwnGroups } from './hooks/own-groups';
import { keepTable, type KeeperEvent } from './leases/keeper';
import type { TableSettings } from './leases/table';
import { connected } from './steps/connect';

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

/** Under the function's timeout, so that the log names the call that hung. */
const KEEPER_TIMEOUT_MS = 50_000;

function keepLeases(table: TableSettings, event: KeeperEvent): Promise<void> {
  const log = (instanceId: string, message: string) =>
    process.stdout.write(`${JSON.stringify({ record: 'leases', instanceId, message })}\n`);
  return connected((send) => keepTable(table, event, { send, now: Date.now(), log }), KEEPER_TIMEOUT_MS);
}

export async function handler(event: KeeperEvent & { source?: string; 'detail-type'?: string }): Promise<void> {
  const { leases } = settings;
  if (leases && RETURN_EVENTS.includes(event?.['detail-type'] ?? '')) return keepLeases(leases, event);
  if (!leases || event?.source !== 'aws.events') return dispatch(event, settings, ports);

  // A failure of one half of the sweep must not cut the other short.
  const outcomes = await Promise.allSettled([dispatch(event, settings, ports), keepLeases(leases, event)]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
