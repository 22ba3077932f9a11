/** Whether the lease agents of the instances in service are still renewing. */
import type { TableSettings } from '../../lambda/leases/table';
import { counted } from '../terminal';
import { warning, type Check } from './finding';
import { mayBeOurs, transitionOfHook } from './hooks';
import { readLeases } from './leases';
import type { Subject } from './subject';

async function leaseTableOf(subject: Subject): Promise<TableSettings | undefined> {
  const signal = (await subject.settings())?.signals.find((one) => 'keyPrefix' in one);
  if (signal) return signal;
  for (const hook of await subject.hooks()) {
    if (!mayBeOurs(hook) || transitionOfHook(hook) !== 'terminate') continue;
    const { dispatcher } = await subject.eventRules.listenersOf(hook);
    if (dispatcher?.leases) return dispatcher.leases;
  }
  return undefined;
}

export const checkAgents: Check = async function* (subject) {
  const table = await leaseTableOf(subject);
  if (!table) return;
  const leases = await readLeases(table, subject.group.inService.map(({ InstanceId }) => InstanceId!), subject);
  const lapsed = [...leases].filter(([, { agent }]) => agent === 'lapsed' || agent === 'released');
  if (lapsed.length === 0) return;

  const finding = warning(
    'agent-lapsed',
    `The lease agent of ${counted(lapsed.length, 'instance')} in service holds no live lease. Jobs cannot start there, and the instance's leases signal has no value.`,
    'Run "scale-in-lease status" on the instance, and read the log of the scale-in-lease service.',
  );
  yield { ...finding, instances: lapsed.map(([id]) => id) };
};
