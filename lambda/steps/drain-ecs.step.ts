import type { DrainEcsStepSettings } from '../../src/core/step-settings';
import { Cluster, isDaemon, tasksOn, type Host } from '../signals/ecs-api';
import type { Step, StepContext, StepOutcome } from './step';

/** An instance that was only just launched may still join, and take a task. */
const JOIN_GRACE_SECONDS = 60;

/** Tasks other than daemons that have not stopped. One that ECS counts or lists but does not describe yet is taken to be such a task. */
async function workOn(cluster: Cluster, host: Host): Promise<number> {
  const list = (desiredStatus: string) => cluster.list('ListTasks', { containerInstance: host.containerInstanceArn, desiredStatus });
  // In this order, a task that is told to stop between the two is seen twice rather than never.
  const wanted = await list('RUNNING');
  const [stopping, daemons] = await Promise.all([list('STOPPED'), cluster.daemons()]);
  const tasks = await cluster.tasks([...new Set([...wanted, ...stopping])]);

  const described = new Set(tasks.map(({ taskArn }) => taskArn));
  const alive = tasks.filter(({ lastStatus }) => lastStatus !== 'STOPPED' && lastStatus !== 'DELETED');
  const unseen = Math.max(wanted.filter((arn) => !described.has(arn)).length, tasksOn(host) - alive.length);
  return alive.filter((task) => !isDaemon(task, daemons)).length + unseen;
}

async function look(cluster: Cluster, { action, now, startedAt }: StepContext): Promise<StepOutcome<never>> {
  const seconds = (now - startedAt) / 1000;
  const hosts = (await cluster.hostsOf(action.instanceId)).filter(({ status }) => status !== 'REGISTRATION_FAILED');
  if (hosts.length === 0) {
    const detail = 'the instance is not registered in the cluster';
    return seconds >= JOIN_GRACE_SECONDS ? { status: 'done', detail } : { status: 'waiting', detail, retryAfter: 10 };
  }

  const active = hosts.filter(({ status }) => status === 'ACTIVE').map(({ containerInstanceArn }) => containerInstanceArn);
  if (active.length > 0) {
    const { failures: [failure] = [] } = await cluster.call<{ failures?: object[] }>('UpdateContainerInstancesState', { containerInstances: active, status: 'DRAINING' });
    if (failure) throw new Error(`UpdateContainerInstancesState failed: ${JSON.stringify(failure)}`);
  }
  // Tasks are counted only by a later look, which sees those that were placed at the last moment.
  if (active.length > 0 || hosts.some(({ status }) => status === 'REGISTERING')) return { status: 'waiting', detail: 'setting the host to DRAINING', retryAfter: 5 };

  const left = (await Promise.all(hosts.map((host) => workOn(cluster, host)))).reduce((sum, count) => sum + count);
  if (left === 0) return { status: 'done', detail: 'all tasks but daemons have stopped' };
  return { status: 'waiting', detail: `tasks that have not stopped: ${left}`, retryAfter: seconds < 300 ? 15 : 30 };
}

export const step: Step<DrainEcsStepSettings> = ({ cluster }, _state, context) => look(new Cluster(cluster, context.send), context)
  .catch((error) => (error.name === 'ClusterNotFoundException' ? { status: 'failed', detail: `there is no cluster ${cluster}` } : Promise.reject(error)));
