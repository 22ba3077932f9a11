/** Takes a group's termination policies and drain hook from a synthesized app, so that rules are written once. */
import { TRANSITIONS, type DispatchSettings, type HookPlan } from '../../../src/core/hook-settings';
import type { PolicySettings } from '../../../src/core/policy-settings';
import { describeSignal } from '../../../src/core/signal-settings';
import { describeStep } from '../../../src/core/step-settings';
import { isCliError } from '../../errors';
import { PREDEFINED_POLICIES, type PredefinedPolicy } from '../model/predefined-policies';
import type { Contender } from '../model/scenario';
import { quantityOf, signalsOfContender, STATISTICS } from '../model/signals';
import { formatLength } from '../time';
import { synthesizedGroups, type SynthesizedGroup } from './cloud-assembly';
import { under, type Reject } from './fields';
import { quoted } from './parse';
import type { PolicyEntry } from './policy-schema';
import { TemplateReader } from './template-reader';

const WRITTEN_RULES = ['terminationPolicies', 'protect', 'prefer', 'zoneBalance', 'maxTerminating', 'workLeases', 'drainHook'] as const;
const WRITE_THEM = 'Write the rules in the scenario instead';
const MODELLED_STEPS = ['awaitLeases', 'drainEcs', 'awaitSignal'];

async function findGroup(directory: string, wanted: string | undefined, reject: Reject): Promise<SynthesizedGroup> {
  const groups = await synthesizedGroups(directory).catch((error) => {
    if (!isCliError(error)) throw error;
    return reject(['app'], 'is not a folder that "cdk synth" wrote', error.message);
  });
  if (groups.length === 0) reject(['app'], 'has no Auto Scaling group', 'Give the cdk.out of the app that defines the group');
  const matches = groups.filter(({ name, logicalId }) => wanted === undefined || wanted === name || wanted === logicalId);
  if (matches.length === 1) return matches[0];
  return reject(['group'], wanted === undefined ? 'is missing, and the app has several' : `is ${quoted(wanted)}`, `Give one of ${groups.map(({ name }) => name).join(', ')}`);
}

function policiesOf({ name, logicalId }: SynthesizedGroup, template: TemplateReader, reject: Reject): Pick<Contender, 'rules' | 'terminationPolicies'> {
  const listed: unknown[] = [template.properties(logicalId).TerminationPolicies ?? []].flat();
  const alias = template.properties(template.referredTo(listed[0]));
  const rules = template.settingsOf<PolicySettings>(template.referredTo(alias.FunctionName));
  const terminationPolicies = listed.slice(rules ? 1 : 0).map((policy) => template.text(policy)) as PredefinedPolicy[];
  const unknown = terminationPolicies.find((policy) => !PREDEFINED_POLICIES.includes(policy));
  if (unknown !== undefined) reject([], `leads to ${name}, whose termination policy ${quoted(unknown)} is neither predefined nor the function of cdk-scale-in`, WRITE_THEM);
  return { rules, terminationPolicies };
}

/** A hook's dispatcher names the hook and its state machine, and the machine names the function that has the plan. */
function planOf(hookName: string, template: TemplateReader): HookPlan | undefined {
  const dispatcher = template.ids.find((id) => template.hasSetting(id, 'hookName') && template.settingsOf<DispatchSettings>(id)!.hookName === hookName);
  const [machine] = template.mentionedIn(template.settingsOf<DispatchSettings>(dispatcher)?.stateMachineArn);
  return template.mentionedIn(template.properties(machine).DefinitionString).map((id) => template.settingsOf<HookPlan>(id)).find((plan) => plan?.steps);
}

function hooksOf({ logicalId }: SynthesizedGroup, template: TemplateReader, stepTime: number, reject: Reject): Pick<Contender, 'drain' | 'notes'> {
  const inline = template.properties(logicalId).LifecycleHookSpecificationList ?? [];
  if (!Array.isArray(inline)) reject([], 'leads to a group whose lifecycle hooks are known only at deploy time', WRITE_THEM);
  const separate = template.ids.filter((id) => template.typeOf(id) === 'AWS::AutoScaling::LifecycleHook').map((id) => ({ LifecycleHookName: id, ...template.properties(id) }))
    .filter((hook) => template.mentionedIn(hook).includes(logicalId));

  let drain: Contender['drain'];
  const notes: string[] = [];
  for (const hook of [...inline, ...separate]) {
    const name = template.text(hook.LifecycleHookName ?? 'with a condition');
    const plan = hook.LifecycleTransition === TRANSITIONS.terminate.name ? planOf(name, template) : undefined;
    if (hook.LifecycleTransition === TRANSITIONS.launch.name) notes.push(`The launch hook ${name} is not run. Count its time in group.launchTime.`);
    else if (!plan) notes.push(`The hook ${name} has no steps of cdk-scale-in, and is left out.`);
    if (!plan) continue;
    drain = { timeout: plan.timeout, steps: plan.steps, stepTimes: plan.steps.map(() => stepTime) };
    const timed = plan.steps.filter(({ kind }) => !MODELLED_STEPS.includes(kind));
    notes.push(...timed.map((step) => `The step ${describeStep(step)} is taken to last ${formatLength(stepTime)} (cdk.stepTime), and to leave jobs alone.`));
  }
  return { drain, notes };
}

function checkSignals(contender: Contender, reject: Reject): void {
  const signals = signalsOfContender(contender);
  for (const signal of signals) {
    const name = describeSignal(signal);
    if (signal.kind === 'tag' || signal.kind === 'hold') {
      if (JSON.stringify(signal).includes('${')) reject([], `leads to a rule on a tag that is known only at deploy time (${name})`, WRITE_THEM);
    } else if (signal.kind !== 'age' && !quantityOf(signal, contender.standsFor)) {
      reject(['signals'], `does not say what the signal ${JSON.stringify(name)} measures`, `Add signals: { ${JSON.stringify(name)}: jobs }, or cpu in place of jobs`);
    } else if (signal.kind === 'metric' && !STATISTICS.includes(signal.statistic)) {
      reject([], `leads to the statistic ${signal.statistic} of ${name}, and the model has only ${STATISTICS.join(', ')}`, WRITE_THEM);
    }
  }
  const unused = [...contender.standsFor.keys()].find((name) => !signals.some((signal) => describeSignal(signal) === name));
  if (unused !== undefined) reject(['signals', unused], 'is not a signal that the app reads', 'Leave it out');
}

export async function synthesizedContender(policy: PolicyEntry, directory: string, rejectInPolicy: Reject): Promise<Contender> {
  const written = WRITTEN_RULES.find((field) => policy[field] !== undefined);
  if (written) rejectInPolicy([written], 'does not go with cdk, which gives all the rules', 'Leave out one or the other');
  const { group: wanted, parameters, signals, stepTime } = policy.cdk!;
  const reject = under(rejectInPolicy, 'cdk');
  const group = await findGroup(directory, wanted, reject);
  const template = new TemplateReader(group.template, parameters, reject);
  const hooks = hooksOf(group, template, stepTime, reject);
  const policies = policiesOf(group, template, reject);
  const notes = policies.rules?.dryRun ? ['The policy is a dry run, so its rules hold nobody.', ...hooks.notes] : hooks.notes;
  const contender = { name: policy.name, protectWhileBusy: policy.protectWhileBusy, standsFor: new Map(Object.entries(signals)), ...policies, ...hooks, notes };
  checkSignals(contender, reject);
  return contender;
}
