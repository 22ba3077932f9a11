import { TerminationPolicy, type CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import type { Construct } from 'constructs';
import { atSynth, fail, warn } from '../private/errors';
import type { Group } from '../private/group';
import { Signal } from '../signals/signal';
import { Preference } from './preference';
import type { CustomTerminationPolicyProps } from './props';
import { weightsIn } from './weights';

/** The predefined policies that the function can apply itself. Each leaves no tie for a later one. */
const EQUIVALENTS: Partial<Record<string, () => Preference>> = {
  [TerminationPolicy.OLDEST_INSTANCE]: () => Preference.highest(Signal.age()),
  [TerminationPolicy.NEWEST_INSTANCE]: () => Preference.lowest(Signal.age()),
};

/** Looks at only these properties, because rendering the whole group this early would fix its lazy values. */
function declaresWeights({ stack, mixedInstancesPolicy, desiredCapacityType = 'units' }: CfnAutoScalingGroup): boolean {
  const mixed = JSON.stringify(stack.resolve(mixedInstancesPolicy ?? {}));
  return desiredCapacityType !== 'units' || /"weightedCapacity"/i.test(mixed);
}

/**
 * Preferences that take the place of the fallback policies.
 *
 * With `maxTerminating` or weights, the function names exactly those that go. Auto Scaling is then left no tie to give
 * to the fallback policies, so the function has to follow their order itself.
 *
 * @internal
 */
export function tieBreaks(scope: Construct, group: Group, props: CustomTerminationPolicyProps): Preference[] {
  const { resource } = group;
  if (!resource || props.attach === false) return [];
  const first: unknown = resource.stack.resolve(props.fallbackPolicies ?? resource.terminationPolicies)?.[0];
  if (typeof first !== 'string' || first === TerminationPolicy.DEFAULT) return [];

  const report = (cause: string, fix: string) => {
    const problem = `with ${cause}, the function breaks ties itself, and cannot follow the termination policy ${first}. ${fix}`;
    // The group's own list may be older than this policy, and its weights are nothing that this policy asked for.
    if (props.fallbackPolicies && props.maxTerminating !== undefined) fail(scope, problem);
    warn(scope, 'fallbackIgnored', `Ties go by instance id: ${problem}`);
  };
  const hasBudget = props.maxTerminating !== undefined;
  if (!hasBudget && !declaresWeights(resource)) {
    atSynth(scope, () => {
      if (weightsIn(group.rendered())) report('weights that are set after the policy is made', 'Set them before.');
      return [];
    });
    return [];
  }

  const equivalent = EQUIVALENTS[first];
  if (equivalent) return [equivalent()];
  const fix = 'Put OLDEST_INSTANCE or NEWEST_INSTANCE first in fallbackPolicies, or leave it empty and rank with prefer.';
  report(hasBudget ? 'maxTerminating' : 'weighted instance types', fix);
  return [];
}
