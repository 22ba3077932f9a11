import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { EcsTasksSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';
import { arnOf } from './resource-arn';

const READS = ['ecs:DescribeContainerInstances', 'ecs:ListTasks', 'ecs:DescribeTasks', 'ecs:ListServices', 'ecs:DescribeServices'];

/**
 * Lets the handler find a cluster's hosts and tell their tasks from daemons. Returns the cluster's ARN.
 *
 * @internal
 */
export function allowCluster(host: SignalHost, usedBy: string, cluster: ICluster, furtherActions: string[] = []): string {
  const arn = arnOf(host, usedBy, cluster, 'clusterArn', 'an ECS cluster');
  host.handler.allow(['ecs:ListContainerInstances'], { resources: [arn] });
  // Listings have no resource of their own, and older ARNs of hosts, tasks and services do not name their cluster.
  host.handler.allow([...READS, ...furtherActions], { resources: ['*'], conditions: { ArnEquals: { 'ecs:cluster': arn } } });
  return arn;
}

/** @internal */
export function bindEcsTasks(host: SignalHost, cluster: ICluster): EcsTasksSettings {
  return { kind: 'ecsTasks', cluster: allowCluster(host, 'Signal.ecsTasks', cluster) };
}
