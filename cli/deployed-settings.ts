import type { FunctionConfiguration } from '@aws-sdk/client-lambda';
import { SETTINGS_VARIABLE } from '../src/core/names';
import type { PolicySettings } from '../src/core/policy-settings';
import { signalsOf } from '../src/core/protections';
import { parseSettings } from '../src/core/settings-variables';
import { SIGNAL_TRAITS } from '../src/core/signal-settings';
import { CliError, EXIT } from './errors';

const FIELDS: Record<keyof PolicySettings, true> = {
  signals: true,
  protect: true,
  avoid: true,
  prefer: true,
  strictZones: true,
  maxTerminating: true,
  dryRun: true,
  weights: true,
};
const TESTS = ['above', 'below', 'during', 'outside'];

/** A later release may deploy rules that this one does not know. Without them it would explain another policy. */
function unknownPart(settings: PolicySettings): string | undefined {
  const { signals, protect, avoid = [], prefer } = settings;
  if (![signals, protect, avoid, prefer].every(Array.isArray)) return 'no list of rules';
  const unknown = Object.keys(settings).find((field) => !Object.hasOwn(FIELDS, field))
    ?? signals.find(({ kind }) => !Object.hasOwn(SIGNAL_TRAITS, kind))?.kind
    ?? [...protect, ...avoid].find(({ test }) => !TESTS.includes(test))?.test;
  if (unknown !== undefined) return `"${unknown}", which this release does not know`;
  const places = [...signalsOf([...protect, ...avoid]), ...prefer.map(({ signal }) => signal)];
  return places.every((place) => signals[place]) ? undefined : 'a rule without its signal';
}

/** The settings of a bundled function. Undefined for a user's own, whose variables may be secrets and go no further. */
export function deployedSettings<Settings>(
  configuration: FunctionConfiguration,
  problemOf?: (settings: Settings) => string | undefined,
): Settings | undefined {
  const { FunctionName, Environment: { Variables = {}, Error: failure } = {} } = configuration;
  // Lambda answers with an error in place of the variables that it cannot decrypt for the caller.
  if (failure) throw new CliError(`Cannot read the settings of ${FunctionName} (${failure.Message})`, 'Allow kms:Decrypt on its key', EXIT.unreadable);
  if (Variables[SETTINGS_VARIABLE] === undefined) return undefined;

  let problem: string | undefined;
  try {
    const settings = parseSettings<Settings>(Variables);
    problem = problemOf?.(settings);
    if (!problem) return settings;
  } catch {
    problem = 'something other than settings';
  }
  const fix = 'Run the release of cdk-scale-in that deployed it, or deploy it again';
  throw new CliError(`${SETTINGS_VARIABLE} of ${FunctionName} holds ${problem}`, fix, EXIT.unreadable);
}

export function deployedRules(configuration: FunctionConfiguration): PolicySettings | undefined {
  return deployedSettings(configuration, unknownPart);
}
