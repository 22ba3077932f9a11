import { Stack } from 'aws-cdk-lib';
import { CfnWarmPool } from 'aws-cdk-lib/aws-autoscaling';
import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { DrainEcsStepSettings } from '../../core/step-settings';
import { render, resourcesIn } from '../../private/cfn';
import { atSynth, fail, warn } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { allowCluster } from '../../signals/ecs-tasks';

function warnAboutReuse({ scope, group }: StepHost): void {
  const stack = Stack.of(scope);
  for (const pool of resourcesIn(stack).filter(({ cfnResourceType }) => cfnResourceType === CfnWarmPool.CFN_RESOURCE_TYPE_NAME)) {
    const { AutoScalingGroupName: name, InstanceReusePolicy: reuse } = render(pool).Properties;
    const names = [stack.resolve(group.name), group.rendered().Properties.AutoScalingGroupName];
    if (String(reuse?.ReuseOnScaleIn) === 'true' && names.some((own) => JSON.stringify(own) === JSON.stringify(name))) {
      warn(scope, 'drainEcsWithReuse', `HookStep.drainEcs leaves a host DRAINING, so one that the warm pool ${pool.node.path} reuses returns to service unable to take tasks. `
      + 'Turn off reuseOnScaleIn.');
    }
  }
}

/** @internal */
export function bindDrainEcs(host: StepHost, cluster: ICluster): DrainEcsStepSettings {
  if (host.transition === 'launch') fail(host.scope, 'HookStep.drainEcs on a launch would leave every new host unable to take tasks. Put it in a DrainHook.');
  atSynth(host.scope, () => {
    warnAboutReuse(host);
    return [];
  });
  return { kind: 'drainEcs', cluster: allowCluster(host, 'HookStep.drainEcs', cluster, ['ecs:UpdateContainerInstancesState']) };
}
