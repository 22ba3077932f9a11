/** What written rules and written steps have in common. */
import type { SignalSettings } from '../../../src/core/signal-settings';
import { MINUTE, SECOND } from '../time';
import type { Reject } from './fields';
import type { PolicyEntry, SignalName, SignalOptions } from './policy-schema';

export const LEASE_TABLE = { table: 'leases', keyPrefix: '' };
export const SIGNAL_OPTIONS = ['key', 'period', 'ifMissing'] as const;

const OPTIONS_OF: Partial<Record<SignalName, string[]>> = { cpu: ['period', 'ifMissing'], tag: ['key', 'ifMissing'] };
const CPU = { namespace: 'AWS/EC2', name: 'CPUUtilization', statistic: 'Average', instanceDimension: 'InstanceId' };

/** Which one of `kinds` the entry is. Each kind lists the other fields that go with it. */
export function kindOf<Kind extends string>(
  entry: object,
  kinds: Record<Kind, readonly string[]>,
  reject: Reject,
): Kind {
  const given = Object.entries(entry).filter(([, value]) => value !== false).map(([field]) => field);
  const kind = given.find((field) => field in kinds) as Kind | undefined;
  if (!kind) return reject([], 'says nothing to do', `Give one of ${Object.keys(kinds).join(', ')}`);
  const stray = given.find((field) => field !== kind && !kinds[kind].includes(field));
  return stray ? reject([stray], `does not go with ${kind}`, 'Leave it out, or move it to an entry of its own') : kind;
}

export function signalOf(name: SignalName, entry: SignalOptions, policy: PolicyEntry, reject: Reject): SignalSettings {
  const stray = SIGNAL_OPTIONS.find((option) => entry[option] !== undefined && !OPTIONS_OF[name]?.includes(option));
  if (stray) reject([stray], `does not go with the ${name} signal`, 'Leave it out');
  const { key, period = 5 * MINUTE, ifMissing } = entry;
  switch (name) {
    case 'cpu':
      return { kind: 'metric', ...CPU, period: period / SECOND, ifMissing };
    case 'tag':
      return { kind: 'tag', key: key ?? reject(['key'], 'is missing', 'Give the key of the tag'), ifMissing };
    case 'leases':
    case 'idleTime':
      if (policy.workLeases) return { kind: name, ...LEASE_TABLE };
      return reject([], 'reads leases, and this policy has none', 'Add "workLeases: true" to the policy');
    case 'jobs':
      return { kind: 'ecsTasks', cluster: 'jobs' };
    case 'age':
      return { kind: 'age' };
  }
}
