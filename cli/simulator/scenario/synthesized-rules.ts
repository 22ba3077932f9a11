/** Takes a group's termination policies and drain hook from a synthesized app, so that rules are written once. */
import type { PolicySettings } from '../../../src/core/policy-settings';
import { describeSignal } from '../../../src/core/signal-settings';
import { isCliError } from '../../errors';
import { PREDEFINED_POLICIES, type PredefinedPolicy } from '../model/predefined-policies';
import type { Contender } from '../model/scenario';
import { quantityOf, signalsOfContender, STATISTICS } from '../model/signals';
import { synthesizedGroups, type SynthesizedGroup } from './cloud-assembly';
import { under, type Reject } from './fields';
import { quoted } from './parse';
import type { PolicyEntry } from './policy-schema';
import { synthesizedDrain } from './synthesized-drain';
import { TemplateReader, WRITE_THE_RULES } from './template-reader';

const WRITTEN_RULES = [
  'terminationPolicies',
  'protect',
  'avoid',
  'prefer',
  'zoneBalance',
  'maxTerminating',
  'workLeases',
  'drainHook',
] as const;

async function findGroup(directory: string, wanted: string | undefined, reject: Reject): Promise<SynthesizedGroup> {
  const groups = await synthesizedGroups(directory).catch((error) => {
    if (!isCliError(error)) throw error;
    return reject(['app'], 'is not a folder that "cdk synth" wrote', error.message);
  });
  if (groups.length === 0) reject(['app'], 'has no Auto Scaling group', 'Give the cdk.out of the app that defines the group');
  const matches = groups.filter(
    ({ name, logicalId }) => wanted === undefined || wanted === name || wanted === logicalId,
  );
  if (matches.length === 1) return matches[0];
  return reject(['group'], wanted === undefined ? 'is missing, and the app has several' : `is ${quoted(wanted)}`, `Give one of ${groups.map(({ name }) => name).join(', ')}`);
}

function policiesOf(
  { name, logicalId }: SynthesizedGroup,
  template: TemplateReader,
  reject: Reject,
): Pick<Contender, 'rules' | 'terminationPolicies'> {
  const listed: unknown[] = [template.properties(logicalId).TerminationPolicies ?? []].flat();
  const alias = template.properties(template.referredTo(listed[0]));
  const rules = template.settingsOf<PolicySettings>(template.referredTo(alias.FunctionName));
  const terminationPolicies = listed.slice(rules ? 1 : 0).map((policy) => template.text(policy)) as PredefinedPolicy[];
  const unknown = terminationPolicies.find((policy) => !PREDEFINED_POLICIES.includes(policy));
  if (unknown === undefined) return { rules, terminationPolicies };
  const policy = `${name}, whose termination policy ${quoted(unknown)}`;
  return reject([], `leads to ${policy} is neither predefined nor the function of cdk-scale-in`, WRITE_THE_RULES);
}

function checkSignals(contender: Contender, reject: Reject): void {
  const signals = signalsOfContender(contender);
  for (const signal of signals) {
    const name = describeSignal(signal);
    if (signal.kind === 'tag' || signal.kind === 'hold') {
      if (JSON.stringify(signal).includes('${')) reject([], `leads to a rule on a tag that is known only at deploy time (${name})`, WRITE_THE_RULES);
    } else if (signal.kind !== 'age' && !quantityOf(signal, contender.standsFor)) {
      reject(['signals'], `does not say what the signal ${JSON.stringify(name)} measures`, `Add signals: { ${JSON.stringify(name)}: jobs }, or cpu in place of jobs`);
    } else if (signal.kind === 'metric' && !STATISTICS.includes(signal.statistic)) {
      reject([], `leads to the statistic ${signal.statistic} of ${name}, and the model has only ${STATISTICS.join(', ')}`, WRITE_THE_RULES);
    }
  }
  const unused = [...contender.standsFor.keys()].find(
    (name) => !signals.some((signal) => describeSignal(signal) === name),
  );
  if (unused !== undefined) reject(['signals', unused], 'is not a signal that the app reads', 'Leave it out');
}

export async function synthesizedContender(
  policy: PolicyEntry,
  directory: string,
  rejectInPolicy: Reject,
): Promise<Contender> {
  const written = WRITTEN_RULES.find((field) => policy[field] !== undefined);
  if (written) {
    rejectInPolicy([written], 'does not go with cdk, which gives all the rules', 'Leave out one or the other');
  }
  const { group: wanted, parameters, signals } = policy.cdk!;
  const reject = under(rejectInPolicy, 'cdk');
  const group = await findGroup(directory, wanted, reject);
  const template = new TemplateReader(group.template, parameters, reject);
  const hooks = synthesizedDrain(group.logicalId, template, policy.cdk!, reject);
  const policies = policiesOf(group, template, reject);
  const notes = policies.rules?.dryRun
    ? ['The policy is a dry run, so its rules hold nobody.', ...hooks.notes]
    : hooks.notes;
  const contender = {
    name: policy.name,
    protectWhileBusy: policy.protectWhileBusy,
    standsFor: new Map(Object.entries(signals)),
    ...policies,
    ...hooks,
    notes,
  };
  checkSignals(contender, reject);
  return contender;
}
