/** Turns rules that are written in a scenario into the settings that the constructs would give the handlers. */
import type { PolicySettings, ProtectionSettings } from '../../../src/core/policy-settings';
import type { SignalSettings } from '../../../src/core/signal-settings';
import type { StepSettings } from '../../../src/core/step-settings';
import type { Contender, DrainSettings } from '../model/scenario';
import { HOUR, MINUTE, SECOND } from '../time';
import { under, type Reject } from './fields';
import type { PolicyEntry, ProtectionEntry, SignalName, SignalOptions, StepEntry } from './policy-schema';

const TABLE = { table: 'leases', keyPrefix: '' };
const SIGNAL_OPTIONS = ['key', 'period', 'ifMissing'] as const;
const OPTIONS_OF: Record<SignalName, string[]> = { cpu: ['period', 'ifMissing'], tag: ['key', 'ifMissing'], jobs: [], leases: [], age: [] };

/** Which one of `kinds` the entry is. Each kind lists the other fields that go with it. */
function kindOf<Kind extends string>(entry: object, kinds: Record<Kind, readonly string[]>, reject: Reject): Kind {
  const given = Object.entries(entry).filter(([, value]) => value !== false).map(([field]) => field);
  const kind = given.find((field) => field in kinds) as Kind | undefined;
  if (!kind) return reject([], 'says nothing to do', `Give one of ${Object.keys(kinds).join(', ')}`);
  const stray = given.find((field) => field !== kind && !kinds[kind].includes(field));
  return stray ? reject([stray], `does not go with ${kind}`, 'Leave it out, or move it to an entry of its own') : kind;
}

function signalOf(name: SignalName, options: SignalOptions, policy: PolicyEntry, reject: Reject): SignalSettings {
  const stray = SIGNAL_OPTIONS.find((option) => options[option] !== undefined && !OPTIONS_OF[name].includes(option));
  if (stray) reject([stray], `does not go with the ${name} signal`, 'Leave it out');
  const { key, period = 5 * MINUTE, ifMissing } = options;
  switch (name) {
    case 'cpu': return { kind: 'metric', namespace: 'AWS/EC2', name: 'CPUUtilization', statistic: 'Average', period: period / SECOND, instanceDimension: 'InstanceId', ifMissing };
    case 'tag': return { kind: 'tag', key: key ?? reject(['key'], 'is missing', 'Give the key of the tag'), ifMissing };
    case 'leases': return policy.workLeases ? { kind: 'leases', ...TABLE } : reject([], 'reads leases, and this policy has none', 'Add "workLeases: true" to the policy');
    case 'jobs': return { kind: 'ecsTasks', cluster: 'jobs' };
    case 'age': return { kind: 'age' };
  }
}

function protectionOf(entry: ProtectionEntry, policy: PolicyEntry, place: (signal: SignalSettings) => number, reject: Reject): ProtectionSettings {
  const any = ['causes', 'maxAge'];
  const threshold = ['limit', ...SIGNAL_OPTIONS, ...any];
  const kind = kindOf(entry, { leased: any, tagged: ['values', ...any], youngerThan: any, above: threshold, below: threshold, during: any, outside: any }, reject);
  const scope = {
    causes: entry.causes ?? (kind === 'leased' ? ['SCALE_IN'] : undefined),
    maxAge: entry.maxAge === undefined ? undefined : { signal: place({ kind: 'age' }), seconds: entry.maxAge / SECOND },
  };
  switch (kind) {
    case 'leased': return { ...scope, test: 'above', signal: place(signalOf('leases', {}, policy, reject)), limit: 0 };
    case 'tagged': return { ...scope, test: 'above', signal: place({ kind: 'hold', key: entry.tagged!, values: entry.values }), limit: 0 };
    case 'youngerThan': return { ...scope, test: 'below', signal: place({ kind: 'age' }), limit: entry.youngerThan! / SECOND };
    case 'during': case 'outside': return { ...scope, test: kind, window: entry[kind]! };
    default: {
      const limit = entry.limit ?? reject(['limit'], 'is missing', `Give the number that the signal has to be ${kind}`);
      return { ...scope, test: kind, signal: place(signalOf(entry[kind]!, entry, policy, reject)), limit };
    }
  }
}

function rulesOf(policy: PolicyEntry, reject: Reject): PolicySettings | undefined {
  const { protect = [], zoneBalance, maxTerminating } = policy;
  if (!policy.protect && !policy.prefer && !zoneBalance && !maxTerminating) return undefined;
  const signals: SignalSettings[] = [];
  const place = (signal: SignalSettings) => signals.push(signal) - 1;
  // As in the construct, a function with no rules takes the least CPU first.
  const prefer = policy.prefer?.length || protect.length > 0 ? policy.prefer ?? [] : [{ lowest: 'cpu' as const }];
  return {
    signals,
    protect: protect.map((entry, n) => protectionOf(entry, policy, place, under(reject, 'protect', n))),
    prefer: prefer.map((entry, n) => {
      const here = under(reject, 'prefer', n);
      const order = kindOf(entry, { lowest: SIGNAL_OPTIONS, highest: SIGNAL_OPTIONS }, here);
      return { order, signal: place(signalOf(entry[order]!, entry, policy, here)) };
    }),
    strictZones: zoneBalance === 'STRICT',
    maxTerminating,
  };
}

function stepOf(entry: StepEntry, policy: PolicyEntry, reject: Reject): StepSettings {
  switch (kindOf(entry, { drainEcs: [], runCommand: [], awaitSignal: ['atMost', ...SIGNAL_OPTIONS] }, reject)) {
    case 'drainEcs': return { kind: 'drainEcs', cluster: 'jobs' };
    case 'runCommand': return { kind: 'command', name: 'runCommand', document: 'AWS-RunShellScript', parameters: {} };
    case 'awaitSignal': return { kind: 'awaitSignal', signal: signalOf(entry.awaitSignal!, entry, policy, reject), atMost: entry.atMost ?? 0 };
  }
}

function drainOf(policy: PolicyEntry, reject: Reject): DrainSettings | undefined {
  const { workLeases, drainHook } = policy;
  if (!workLeases && !drainHook) return undefined;
  const { timeout = workLeases ? 48 * HOUR : HOUR, steps = [] } = drainHook ?? {};
  if (!workLeases && steps.length === 0) reject(['drainHook', 'steps'], 'is missing', 'List the steps, or add "workLeases: true" to the policy');
  const written = steps.map((entry, n) => ({ step: stepOf(entry, policy, under(reject, 'drainHook', 'steps', n)), time: entry.runCommand ?? 0 }));
  if (workLeases) written.unshift({ step: { kind: 'awaitLeases', ...TABLE }, time: 0 });
  return { timeout: timeout / SECOND, steps: written.map(({ step }) => step), stepTimes: written.map(({ time }) => time) };
}

export function writtenContender(policy: PolicyEntry, reject: Reject): Contender {
  const { name, terminationPolicies = [], protectWhileBusy } = policy;
  return { name, terminationPolicies, protectWhileBusy, rules: rulesOf(policy, reject), drain: drainOf(policy, reject), standsFor: new Map(), notes: [] };
}
