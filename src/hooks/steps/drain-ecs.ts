import { AspectPriority, Aspects } from 'aws-cdk-lib';
import { DefaultResult } from 'aws-cdk-lib/aws-autoscaling';
import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { DrainEcsStepSettings, ResumeEcsStepSettings } from '../../core/step-settings';
import { fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { allowCluster, allowOnHosts, checkTaskFamilies } from '../../signals/ecs-tasks';
import type { HookBase } from '../hook-base';
import { HookStep } from '../hook-step';
import { LaunchHook } from '../launch-hook';

/** Which tasks an ECS drain waits for. */
export interface DrainEcsOptions {
  /**
   * Task definition families whose running tasks do not hold the drain: standalone tasks that never end, such as an
   * agent that user data starts on each host.
   *
   * @default - every task but a daemon holds it
   */
  readonly ignoreTaskFamilies?: string[];
}

const USED_BY = 'HookStep.drainEcs';
const RESUME_HOOK = 'ResumeEcs';

function bindResumeEcs(host: StepHost, cluster: string): ResumeEcsStepSettings {
  allowOnHosts(host, cluster, ['ecs:UpdateContainerInstancesState']);
  return { kind: 'resumeEcs', cluster };
}

/** A host that the warm pool reuses would come back `DRAINING`, so such a group gets a launch hook that undoes that. */
function resumeReusedHosts({ scope, group }: StepHost, cluster: string): void {
  if (scope.node.tryFindChild(RESUME_HOOK) || !group.reusingWarmPool()) return;
  const hook = new LaunchHook(scope, RESUME_HOOK, {
    autoScalingGroup: group.ref,
    // A new instance needs nothing from this hook, so it must not be abandoned if the hook cannot run.
    onFailure: DefaultResult.CONTINUE,
    steps: [HookStep._of((host) => bindResumeEcs(host, cluster))],
  });
  const { _alarmOptions: alarmOptions } = scope as HookBase;
  if (alarmOptions) hook.addAlarms(alarmOptions);
}

/** @internal */
export function bindDrainEcs(host: StepHost, cluster: ICluster, options: DrainEcsOptions): DrainEcsStepSettings {
  const { scope } = host;
  if (host.transition === 'launch') {
    fail(scope, `${USED_BY} on a launch would leave every new host unable to take tasks. Put it in a DrainHook.`);
  }
  const ignoreTaskFamilies = checkTaskFamilies(scope, USED_BY, options.ignoreTaskFamilies);
  const arn = allowCluster(host, USED_BY, cluster, ['ecs:UpdateContainerInstancesState', 'ecs:GetTaskProtection']);
  // The app may add the warm pool later.
  const visit = (node: unknown) => node === scope && resumeReusedHosts(host, arn);
  Aspects.of(scope).add({ visit }, { priority: AspectPriority.MUTATING });
  return { kind: 'drainEcs', cluster: arn, ignoreTaskFamilies };
}
