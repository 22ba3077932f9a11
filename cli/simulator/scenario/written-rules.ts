/** Turns rules that are written in a scenario into the settings that the construct would give the function. */
import type { PolicySettings, ProtectionSettings } from '../../../src/core/policy-settings';
import type { SignalSettings } from '../../../src/core/signal-settings';
import type { Contender } from '../model/scenario';
import { SECOND } from '../time';
import { under, type Reject } from './fields';
import type { PolicyEntry, ProtectionEntry } from './policy-schema';
import { writtenDrain } from './written-drain';
import { kindOf, SIGNAL_OPTIONS, signalOf } from './written-parts';

const SCOPE = ['causes', 'maxAge'];
const THRESHOLD = ['limit', ...SIGNAL_OPTIONS, ...SCOPE];
const PROTECTION_FIELDS = {
  leased: SCOPE,
  tagged: ['values', ...SCOPE],
  youngerThan: SCOPE,
  above: THRESHOLD,
  below: THRESHOLD,
  during: SCOPE,
  outside: SCOPE,
};

function rulesOf(policy: PolicyEntry, rejectInPolicy: Reject): PolicySettings | undefined {
  const { protect = [], avoid = [], prefer = [], zoneBalance, maxTerminating } = policy;
  if (!policy.protect && !policy.avoid && !policy.prefer && !zoneBalance && !maxTerminating) return undefined;
  const signals: SignalSettings[] = [];
  const place = (signal: SignalSettings) => signals.push(signal) - 1;

  const protectionOf = (list: 'protect' | 'avoid') => (entry: ProtectionEntry, n: number): ProtectionSettings => {
    const reject = under(rejectInPolicy, list, n);
    const kind = kindOf(entry, PROTECTION_FIELDS, reject);
    const scope = {
      causes: entry.causes ?? (kind === 'leased' ? ['SCALE_IN'] : undefined),
      maxAge: entry.maxAge ? { signal: place({ kind: 'age' }), seconds: entry.maxAge / SECOND } : undefined,
    };
    const threshold = (test: 'above' | 'below', signal: SignalSettings, limit: number) => (
      { ...scope, test, signal: place(signal), limit }
    );
    switch (kind) {
      case 'leased':
        return threshold('above', signalOf('leases', {}, policy, reject), 0);
      case 'tagged':
        return threshold('above', { kind: 'hold', key: entry.tagged!, values: entry.values }, 0);
      case 'youngerThan':
        return threshold('below', { kind: 'age' }, entry.youngerThan! / SECOND);
      case 'during':
      case 'outside':
        if (list === 'avoid') reject([kind], 'is a window, which holds every instance alike', 'Move it to protect');
        return { ...scope, test: kind, window: entry[kind]! };
      default: {
        const limit = entry.limit ?? reject(['limit'], 'is missing', `Give the number that it has to be ${kind}`);
        return threshold(kind, signalOf(entry[kind]!, entry, policy, reject), limit);
      }
    }
  };

  // As in the construct, a function with no rules takes the least CPU first.
  const preferences = protect.length + avoid.length + prefer.length > 0 ? prefer : [{ lowest: 'cpu' as const }];
  return {
    signals,
    protect: protect.map(protectionOf('protect')),
    avoid: avoid.length > 0 ? avoid.map(protectionOf('avoid')) : undefined,
    prefer: preferences.map((entry, n) => {
      const reject = under(rejectInPolicy, 'prefer', n);
      const order = kindOf(entry, { lowest: SIGNAL_OPTIONS, highest: SIGNAL_OPTIONS }, reject);
      return { order, signal: place(signalOf(entry[order]!, entry, policy, reject)) };
    }),
    strictZones: zoneBalance === 'STRICT',
    maxTerminating,
  };
}

export function writtenContender(policy: PolicyEntry, reject: Reject): Contender {
  const { name, terminationPolicies = [], protectWhileBusy } = policy;
  const [rules, drain] = [rulesOf(policy, reject), writtenDrain(policy, reject)];
  return { name, terminationPolicies, protectWhileBusy, rules, drain, standsFor: new Map(), notes: [] };
}
