/** Takes a group's drain hook from its template. */
import { TRANSITIONS, type DispatchSettings, type HookPlan } from '../../../src/core/hook-settings';
import { describeStep } from '../../../src/core/step-settings';
import { isOpaque, stopStepsOf } from '../model/drain-steps';
import type { Contender } from '../model/scenario';
import { formatLength, SECOND } from '../time';
import type { Reject } from './fields';
import type { CdkEntry } from './policy-schema';
import { WRITE_THE_RULES, type TemplateReader } from './template-reader';

/** The installer of the lease agent writes this file, and leaves it empty if there is no command. */
const STOP_COMMAND_FILE = /\/stopCommand" <<'(\w+)'\n(?!\s*\1)/;
const USUAL_STOP_TIME = 2 * SECOND;

/** A hook's dispatcher names the hook and its state machine, and the machine names the function that has the plan. */
function planOf(hookName: string, template: TemplateReader): HookPlan | undefined {
  const dispatcher = template.ids
    .filter((id) => template.hasSetting(id, 'hookName'))
    .map((id) => template.settingsOf<DispatchSettings>(id)!)
    .find((settings) => settings.hookName === hookName);
  const [machine] = template.mentionedIn(dispatcher?.stateMachineArn);
  const functions = template.mentionedIn(template.properties(machine).DefinitionString);
  return functions.map((id) => template.settingsOf<HookPlan>(id)).find((plan) => plan?.steps);
}

/** Those in the group's own list, and those that are resources of their own. */
function hooksOf(groupId: string, template: TemplateReader, reject: Reject) {
  const inline = template.properties(groupId).LifecycleHookSpecificationList ?? [];
  if (!Array.isArray(inline)) {
    reject([], 'leads to a group whose lifecycle hooks are known only at deploy time', WRITE_THE_RULES);
  }
  const separate = template.ids
    .filter((id) => template.typeOf(id) === 'AWS::AutoScaling::LifecycleHook')
    .map((id) => ({ LifecycleHookName: id, ...template.properties(id) }))
    .filter((hook) => template.mentionedIn(hook).includes(groupId));
  return [...inline, ...separate];
}

export function synthesizedDrain(
  groupId: string,
  template: TemplateReader,
  { stepTime, stopCommand }: CdkEntry,
  reject: Reject,
): Pick<Contender, 'drain' | 'notes'> {
  let plan: HookPlan | undefined;
  const notes: string[] = [];
  for (const hook of hooksOf(groupId, template, reject)) {
    const name = template.text(hook.LifecycleHookName ?? 'with a condition');
    if (hook.LifecycleTransition === TRANSITIONS.launch.name) {
      notes.push(`The launch hook ${name} is not run. Count its time in group.launchTime.`);
      continue;
    }
    const found = planOf(name, template);
    if (found) plan = found;
    else notes.push(`The hook ${name} has no steps of cdk-scale-in, and is left out.`);
  }
  if (!plan) return { drain: undefined, notes };

  const { timeout, steps } = plan;
  const stepNotes = steps.filter(isOpaque).map((step) => {
    const effect = stopStepsOf(steps).includes(step) ? 'stop the worker' : 'leave jobs alone';
    return `The step ${describeStep(step)} is taken to last ${formatLength(stepTime)} (cdk.stepTime), and to ${effect}.`;
  });
  const hasStopCommand = STOP_COMMAND_FILE.test(template.userDataOf(groupId));
  const stopTime = stopCommand ?? (hasStopCommand ? USUAL_STOP_TIME : undefined);
  return { drain: { timeout, steps, stepTimes: steps.map(() => stepTime), stopTime }, notes: [...stepNotes, ...notes] };
}
