import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { DrainEcsStepSettings } from '../../core/step-settings';
import { fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { allowCluster } from '../../signals/ecs-tasks';

/** @internal */
export function bindDrainEcs(host: StepHost, cluster: ICluster): DrainEcsStepSettings {
  if (host.transition === 'launch') fail(host.scope, 'HookStep.drainEcs on a launch would leave every new host unable to take tasks. Put it in a DrainHook.');
  return { kind: 'drainEcs', cluster: allowCluster(host, 'HookStep.drainEcs', cluster, ['ecs:UpdateContainerInstancesState']) };
}
