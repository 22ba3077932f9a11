/** The group's own `LifecycleHookSpecificationList`, which is in force from its first instance to its last. */
import { Lazy, Stack, Token } from 'aws-cdk-lib';
import type { CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { isSame, type Rendered } from '../private/cfn';
import { atSynth } from '../private/errors';
import type { Group } from '../private/group';

type Specification = CfnAutoScalingGroup.LifecycleHookSpecificationProperty;

const MAX_HOOKS = 50;
/** What a group's inline hooks must agree on, and the prop that sets it. */
const SHARED_FIELDS = { NotificationTargetARN: 'notificationTarget', RoleARN: 'notificationRole' };

export function addInlineHook(hook: Construct, owner: Group, specification: Specification): void {
  const group = owner.resource!;
  const stack = Stack.of(hook);
  const existing = group.lifecycleHookSpecificationList ?? [];
  group.lifecycleHookSpecificationList = Array.isArray(existing) && !Token.isUnresolved(existing)
    ? [...existing, specification]
    : Lazy.any({
        produce: () => {
          const list = stack.resolve(existing) ?? [];
          return Array.isArray(list) ? [...list, specification] : appendInTemplate(list, templateForm(specification));
        },
      });
  atSynth(hook, () => checkInlineHooks(owner, specification.lifecycleHookName));
}

/** Every hook that the rendered group may have, under any condition. */
export function inlineHooks(properties: Rendered): Rendered[] {
  return branchesOf(properties.LifecycleHookSpecificationList).flat().flatMap(branchesOf);
}

const isAbsent = (value: Rendered) => value === undefined || value.Ref === 'AWS::NoValue';

function branchesOf(value: Rendered): Rendered[] {
  if (value?.['Fn::If']) return value['Fn::If'].slice(1).flatMap(branchesOf);
  return [isAbsent(value) ? [] : value];
}

/** The L1 leaves what is inside an intrinsic as it finds it. */
function templateForm(specification: Specification): Rendered {
  const templateName = (name: string) => name[0].toUpperCase() + name.slice(1).replace(/Arn$/, 'ARN');
  return Object.fromEntries(Object.entries(specification).map(([name, value]) => [templateName(name), value]));
}

function appendInTemplate(list: Rendered, entry: Rendered): Rendered {
  if (isAbsent(list)) return [entry];
  if (Array.isArray(list)) return [...list, entry];
  if (!list['Fn::If']) return list;
  const [condition, ...branches] = list['Fn::If'];
  return { 'Fn::If': [condition, ...branches.map((branch: Rendered) => appendInTemplate(branch, entry))] };
}

function checkInlineHooks(group: Group, name: string): string[] {
  const { stack, node: { path } } = group.resource!;
  const errors = branchesOf(group.rendered().Properties.LifecycleHookSpecificationList).flatMap((branch) => {
    const hooks: Rendered[] = Array.isArray(branch) ? branch : [];
    if (!hooks.some((hook) => isSame(stack, hook.LifecycleHookName, name))) {
      return [`This hook is missing from the LifecycleHookSpecificationList of ${path}, which was overridden or replaced, or is no list. Set the group's lifecycleHookSpecificationList before creating this construct.`];
    }
    if (hooks.length > MAX_HOOKS) {
      return [`The group ${path} has ${hooks.length} lifecycle hooks, and Auto Scaling allows ${MAX_HOOKS}. Make some of them steps of one hook.`];
    }
    return Object.entries(SHARED_FIELDS).flatMap(([field, prop]) => {
      const values = new Set(hooks.flatMap((hook) => (isAbsent(hook[field]) ? [] : JSON.stringify(hook[field]))));
      if (values.size <= 1) return [];
      return [`The inline hooks of ${path} name different values of ${field} (${[...values].join(', ')}), and Auto Scaling requires one. Give them the same ${prop}.`];
    });
  });
  return [...new Set(errors)];
}
