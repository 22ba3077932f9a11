import { SETTINGS_VARIABLE } from '../src/core/names';
import type { PolicySettings } from '../src/core/policy-settings';
import { signalsOf } from '../src/core/protections';
import type { SignalKind } from '../src/core/signal-settings';
import { CliError, EXIT } from './errors';

const FIELDS: Record<keyof PolicySettings, true> = {
  signals: true,
  protect: true,
  prefer: true,
  strictZones: true,
  maxTerminating: true,
  dryRun: true,
  weights: true,
};
const KINDS: Record<SignalKind, true> = {
  metric: true,
  age: true,
  tag: true,
  hold: true,
  spot: true,
  ecsTasks: true,
  leases: true,
  http: true,
  function: true,
};
const TESTS = ['above', 'below', 'during', 'outside'];

/** A later release may deploy rules that this one has never heard of. To pass over them would be to explain another policy. */
function unknownPart(settings: PolicySettings): string | undefined {
  const { signals, protect, prefer } = settings;
  if (![signals, protect, prefer].every(Array.isArray)) return 'no list of rules';
  const unknown = Object.keys(settings).find((field) => !Object.hasOwn(FIELDS, field))
    ?? signals.find(({ kind }) => !Object.hasOwn(KINDS, kind))?.kind
    ?? protect.find(({ test }) => !TESTS.includes(test))?.test;
  if (unknown !== undefined) return `"${unknown}", which this release does not know`;
  const places = [...signalsOf(protect), ...prefer.map(({ signal }) => signal)];
  return places.every((place) => signals[place]) ? undefined : 'a rule without its signal';
}

/** The rules in the environment of a bundled policy function. */
export function parseSettings(text: string, functionName: string): PolicySettings {
  let problem: string | undefined;
  try {
    const settings = JSON.parse(text);
    problem = unknownPart(settings);
    if (!problem) return settings;
  } catch {
    problem = 'something other than rules';
  }
  const fix = 'Run the release of cdk-scale-in that deployed it, or deploy it again';
  throw new CliError(`${SETTINGS_VARIABLE} of ${functionName} holds ${problem}`, fix, EXIT.unreadable);
}
