/** The dispatch function: the dispatcher's ports on AWS and, for the drain hook of a `WorkLeases`, the keeper. */
import { RETURN_EVENTS, type DispatchSettings } from '../../src/core/hook-settings';
import { describeMembers, recordHeartbeat } from '../aws/auto-scaling';
import { keepTable, type KeeperEvent } from '../leases/keeper';
import { dispatch, type DispatchPorts } from './dispatch';
import { executionsOf } from './executions';
import { logDrop, logNote } from './log';
import { OwnGroups } from './own-groups';
import { sendOnce, type Runtime } from './runtime';

type Event = KeeperEvent & { readonly source?: string; readonly 'detail-type'?: string };

function portsOf(settings: DispatchSettings, { now, send, write }: Runtime): DispatchPorts {
  const groups = new OwnGroups(settings, send, now);
  const executions = executionsOf(send, settings.stateMachineArn);
  return {
    now,
    executions,
    heartbeat: (action, token) => recordHeartbeat(send, { ...action, token }),
    isOurs: (name) => groups.has(name),
    member: async (instanceId) => (await describeMembers(send, [instanceId]))[0],
    unclaimed: () => groups.waiting(async () => new Set((await executions.running()).map((run) => run.instanceId))),
    note: (action, message) => logNote(write, action, message),
    drop: (event, reason) => logDrop(write, event, reason),
  };
}

export function dispatchFunction(settings: DispatchSettings, runtime: Runtime): (event: Event) => Promise<void> {
  const patientPorts = portsOf(settings, runtime);
  // Thousands of actions can begin at once. An event that is throttled is left to Lambda's retries and to the sweep.
  const actionPorts = portsOf(settings, { ...runtime, send: sendOnce(runtime) });
  const { leases } = settings;
  const { send, now, write } = runtime;

  return async (event) => {
    const ports = event?.source === 'aws.autoscaling' ? actionPorts : patientPorts;
    const isReturn = leases && RETURN_EVENTS.includes(event?.['detail-type'] ?? '');
    const isForKeeper = leases && (isReturn || event?.source === 'aws.events');
    // A failure of one half of the sweep must not cut the other short.
    const outcomes = await Promise.allSettled([
      !isReturn && dispatch(event, settings, ports),
      isForKeeper && keepTable(leases, event, { send, now: now(), write }),
    ]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  };
}
