import type { Instance } from '@aws-sdk/client-auto-scaling';
import { SIGNAL_TRAITS, type SignalSettings } from '../../src/core/signal-settings';
import type { Group } from '../aws/group';
import type { Survey } from './survey';

/** The group does not tell purchase options, so they come from EC2. */
export const SPOT_SIGNAL: SignalSettings = { kind: 'spot' };

/** Such a signal has EC2 describe every instance anyway. */
const describesInstances = ({ kind }: SignalSettings) => ['ec2', 'http'].includes(SIGNAL_TRAITS[kind].reader);
const LARGE_GROUP = 1000;

/** An attached instance has neither a template nor a configuration, and stands for itself alone. */
const originOf = ({ InstanceId, LaunchConfigurationName, LaunchTemplate: template }: Instance) =>
  (template ? `${template.LaunchTemplateId}:${template.Version}` : LaunchConfigurationName ?? InstanceId);

/**
 * Describing a large group for its purchase options alone would take most of the time.
 * Without a mixed instances policy they follow from the launch template's version,
 * so one instance can answer for all of its origin.
 */
export async function inferPurchaseOptions(
  { described, inService }: Group,
  signals: readonly SignalSettings[],
  survey: Survey,
): Promise<void> {
  if (inService.length <= LARGE_GROUP || described.MixedInstancesPolicy || signals.some(describesInstances)) return;
  const samples = new Map(inService.map((instance) => [originOf(instance), instance.InstanceId!]));
  await survey.read([SPOT_SIGNAL], [...samples.values()]);
  const facts = survey.factsOf(SPOT_SIGNAL);
  for (const instance of described.Instances!) {
    const fact = facts.get(samples.get(originOf(instance)) ?? '');
    if (typeof fact === 'number') facts.set(instance.InstanceId!, fact);
  }
}
