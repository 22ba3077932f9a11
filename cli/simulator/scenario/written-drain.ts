/** Turns a drain hook that is written in a scenario into the plan that the construct would give the engine. */
import { SHELL_DOCUMENT, type StepSettings } from '../../../src/core/step-settings';
import type { DrainSettings } from '../model/scenario';
import { HOUR, SECOND } from '../time';
import { under, type Reject } from './fields';
import type { PolicyEntry, StepEntry } from './policy-schema';
import { kindOf, LEASE_TABLE, SIGNAL_OPTIONS, signalOf } from './written-parts';

const STEP_FIELDS = {
  drainEcs: [],
  drainKubernetes: [],
  runCommand: [],
  wait: [],
  awaitSignal: ['atMost', ...SIGNAL_OPTIONS],
};

function stepOf(entry: StepEntry, policy: PolicyEntry, reject: Reject): StepSettings {
  const kind = kindOf(entry, STEP_FIELDS, reject);
  switch (kind) {
    case 'drainEcs':
    case 'drainKubernetes':
      return { kind, cluster: 'jobs' };
    case 'runCommand':
      return { kind: 'command', name: kind, document: SHELL_DOCUMENT, parameters: {} };
    case 'wait':
      return { kind, seconds: entry.wait! / SECOND };
    case 'awaitSignal':
      return { kind, signal: signalOf(entry.awaitSignal!, entry, policy, reject), atMost: entry.atMost ?? 0 };
  }
}

export function writtenDrain(policy: PolicyEntry, reject: Reject): DrainSettings | undefined {
  const { workLeases, drainHook } = policy;
  if (!workLeases && !drainHook) return undefined;
  if (!workLeases && !drainHook?.steps) {
    reject(['drainHook', 'steps'], 'is missing', 'List the steps, or add "workLeases: true" to the policy');
  }
  const timed = (entries: readonly StepEntry[] = [], ...field: string[]) => entries.map((entry, n) => (
    { step: stepOf(entry, policy, under(reject, ...field, n)), time: entry.runCommand ?? 0 }
  ));
  const steps = [
    ...timed(workLeases?.stopSteps, 'workLeases', 'stopSteps'),
    ...(workLeases ? [{ step: { kind: 'awaitLeases' as const, ...LEASE_TABLE }, time: 0 }] : []),
    ...timed(drainHook?.steps, 'drainHook', 'steps'),
  ];
  return {
    timeout: (drainHook?.timeout ?? (workLeases ? 48 * HOUR : HOUR)) / SECOND,
    steps: steps.map(({ step }) => step),
    stepTimes: steps.map(({ time }) => time),
    stopTime: workLeases?.stopCommand,
  };
}
