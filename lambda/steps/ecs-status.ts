import type { Cluster, Host } from '../signals/ecs-api';

type Status = 'ACTIVE' | 'DRAINING';

/** Changes those of the hosts that have the status `from`. */
export async function setStatus(cluster: Cluster, hosts: Host[], from: Status, to: Status): Promise<void> {
  const containerInstances = hosts.filter(({ status }) => status === from).map((host) => host.containerInstanceArn);
  if (containerInstances.length === 0) return;
  const { failures: [failure] = [] } = await cluster.call<{ failures?: object[] }>(
    'UpdateContainerInstancesState',
    { containerInstances, status: to },
  );
  if (failure) throw new Error(`UpdateContainerInstancesState failed: ${JSON.stringify(failure)}`);
}
