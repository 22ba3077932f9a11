import { PAGE_SIZE, type Cluster, type Daemon, type Task } from './ecs-api';
import { all } from './ecs-hosts';

/** Daemon tasks by ARN, from earlier calls. A task never changes its host or service, so only the list has to be read anew. */
export type DaemonMemory = Map<string, Task>;

/** The requests that `daemonsByHost` needs: to list, and to describe what is new. */
export function costOfDaemons(daemons: readonly Daemon[], memory: DaemonMemory): { lists: number; describes: number } {
  const lists = daemons.reduce((sum, { runningCount = 0 }) => sum + Math.max(1, Math.ceil(runningCount / PAGE_SIZE)), 0);
  return { lists, describes: Math.max(0, lists - Math.floor(memory.size / PAGE_SIZE)) };
}

/** How many daemon tasks each host has, by its ARN. Those created since `now` are left out: the hosts' counts may not have had them yet. */
export async function daemonsByHost(cluster: Cluster, daemons: readonly Daemon[], memory: DaemonMemory, now: number): Promise<Map<string | undefined, number>> {
  const listed = new Set<string>();
  const describe = async (arns: string[], group: string) => {
    for (const { taskArn, containerInstanceArn, createdAt, group: its } of await cluster.tasks(arns)) {
      if (its === group) memory.set(taskArn, { taskArn, containerInstanceArn, createdAt });
    }
  };
  await all(daemons.map(async ({ serviceName }) => {
    let described = Promise.resolve();
    try {
      for await (const { arns } of cluster.pages('ListTasks', { serviceName })) {
        for (const arn of arns) listed.add(arn);
        described = all([described, describe(arns.filter((arn) => !memory.has(arn)), `service:${serviceName}`)]);
        described.catch(() => {});
      }
    } finally {
      await described;
    }
  }));

  const counts = new Map<string | undefined, number>();
  for (const [arn, { containerInstanceArn: host, createdAt = 0 }] of memory) {
    if (!listed.has(arn)) memory.delete(arn);
    else if (createdAt * 1000 <= now) counts.set(host, (counts.get(host) ?? 0) + 1);
  }
  return counts;
}
