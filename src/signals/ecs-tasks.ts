import { Token } from 'aws-cdk-lib';
import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { Construct } from 'constructs';
import type { EcsTasksSettings } from '../core/signal-settings';
import { fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import type { SignalDefinition } from './definition';
import { arnOf, checkPrecedesGroup } from './resource-arn';

/** Which of an instance's ECS tasks to count. */
export interface EcsTasksSignalOptions {
  /**
   * Task definition families whose tasks are not counted, such as a sidecar that is started on each host and never
   * ends.
   *
   * @default - only the tasks of daemon services are left out
   */
  readonly ignoreTaskFamilies?: string[];
}

const TASK_READS = ['ecs:ListTasks', 'ecs:DescribeTasks', 'ecs:ListServices', 'ecs:DescribeServices'];

const clusterArn = (scope: Construct, usedBy: string, cluster: ICluster) =>
  arnOf(scope, usedBy, cluster, 'clusterArn', 'an ECS cluster');

/**
 * Lets the handler find a cluster's hosts, and call these actions within the cluster.
 *
 * @internal
 */
export function allowOnHosts({ handler }: SignalHost, arn: string, actions: string[]): void {
  handler.allow(['ecs:ListContainerInstances'], { resources: [arn] });
  // Listings have no resource of their own, and older ARNs of hosts, tasks and services do not name their cluster.
  const inCluster = { ArnEquals: { 'ecs:cluster': arn } };
  handler.allow(['ecs:DescribeContainerInstances', ...actions], { resources: ['*'], conditions: inCluster });
}

/**
 * Lets the handler find a cluster's hosts and tell their tasks from daemons. Returns the cluster's ARN.
 *
 * @internal
 */
export function allowCluster(host: SignalHost, usedBy: string, cluster: ICluster, moreActions: string[] = []): string {
  const arn = clusterArn(host.scope, usedBy, cluster);
  checkPrecedesGroup(host, arn);
  allowOnHosts(host, arn, [...TASK_READS, ...moreActions]);
  return arn;
}

/**
 * Returns the families for the settings: undefined if there are none.
 *
 * @internal
 */
export function checkTaskFamilies(scope: Construct, usedBy: string, families: string[] = []): string[] | undefined {
  for (const family of Token.isUnresolved(families) ? [] : families) {
    if (typeof family !== 'string' || !(Token.isUnresolved(family) || /^[\w-]{1,255}$/.test(family))) {
      fail(scope, `ignoreTaskFamilies of ${usedBy} holds ${JSON.stringify(family)}, but a family has only letters, digits, hyphens and underscores. Give taskDefinition.family, with no revision or ARN.`);
    }
  }
  return families.length > 0 ? families : undefined;
}

/** @internal */
export function ecsTasksSignal(cluster: ICluster, options: EcsTasksSignalOptions): SignalDefinition<EcsTasksSettings> {
  return {
    settings: ({ scope }) => ({
      kind: 'ecsTasks',
      cluster: clusterArn(scope, 'Signal.ecsTasks', cluster),
      ignoreTaskFamilies: checkTaskFamilies(scope, 'Signal.ecsTasks', options.ignoreTaskFamilies),
    }),
    grant: (host) => allowCluster(host, 'Signal.ecsTasks', cluster),
  };
}
