import type { DrainEcsStepSettings } from '../../src/core/step-settings';
import { Cluster, isDaemon, isOfFamily, tasksOn, type Host, type Task } from '../signals/ecs-api';
import { setStatus } from './ecs-status';
import { JOIN_GRACE_MS, STALLED_AFTER_MS } from './patience';
import type { Step, StepContext, StepOutcome } from './step';

/** What runs on the instance. */
interface Tasks {
  /** Tasks that hold the drain until they stop. */
  readonly work: number;
  /** Daemons and ignored tasks that ECS has told to stop. A log shipper flushes in that time. */
  readonly stoppingHelpers: number;
  /** Daemons that ECS has not told to stop. */
  readonly runningDaemons: number;
  /** Some tasks of replica services that are still there although no work is stopping. */
  readonly unmoved: string[];
  /** ECS's own count of tasks, if the drain cannot end before that count changes. */
  readonly settledCount?: number;
}

/** Times are milliseconds since the epoch. */
interface State {
  readonly hostArns: string[];
  readonly tasks: Tasks;
  /** When the amount of work last changed. */
  readonly changedAt: number;
  readonly disconnectedAt?: number;
}

/** ECS tells daemons to stop only after the last replica has. This gives it the time to. */
const DAEMON_NOTICE_MS = 15_000;
/** An agent reconnects every so often, which takes seconds. One that stays away reports no task as stopped. */
const AGENT_GONE_AFTER_MS = 120_000;
const TASKS_PER_PROTECTION_REQUEST = 10;

const countOf = (hosts: Host[]) => hosts.reduce((sum, host) => sum + tasksOn(host), 0);
const isToldToStop = ({ desiredStatus }: Task) => desiredStatus === 'STOPPED';

async function readTasks(cluster: Cluster, hosts: Host[], ignoredFamilies: readonly string[]): Promise<Tasks> {
  const list = async (desiredStatus: string) => (await Promise.all(hosts.map(({ containerInstanceArn }) =>
    cluster.list('ListTasks', { containerInstance: containerInstanceArn, desiredStatus })))).flat();
  // In this order, a task that is told to stop between the two is seen twice rather than never.
  const wanted = await list('RUNNING');
  const [unwanted, daemons] = await Promise.all([list('STOPPED'), cluster.daemons()]);
  const described = await cluster.tasks([...new Set([...wanted, ...unwanted])]);

  const alive = described.filter(({ lastStatus }) => lastStatus !== 'STOPPED' && lastStatus !== 'DELETED');
  const running = alive.filter((task) => !isToldToStop(task));
  const isHelper = (task: Task) => isDaemon(task, daemons) || isOfFamily(task, ignoredFamilies);
  const runningWork = running.filter((task) => !isHelper(task));
  // A task that ECS counts or lists, but does not describe yet, is taken to be work.
  const known = new Set(described.map(({ taskArn }) => taskArn));
  const unseen = Math.max(wanted.filter((arn) => !known.has(arn)).length, countOf(hosts) - running.length);
  const stoppingWork = alive.filter((task) => !isHelper(task) && isToldToStop(task));
  const replicas = stoppingWork.length > 0 ? [] : runningWork.filter(({ group }) => group?.startsWith('service:'));
  return {
    work: runningWork.length + stoppingWork.length + unseen,
    stoppingHelpers: alive.filter((task) => isHelper(task) && isToldToStop(task)).length,
    runningDaemons: running.filter((task) => isDaemon(task, daemons)).length,
    unmoved: replicas.slice(0, TASKS_PER_PROTECTION_REQUEST).map(({ taskArn }) => taskArn),
    settledCount: runningWork.length > 0 && running.length === countOf(hosts) ? running.length : undefined,
  };
}

/** Why the drain will not end by itself, if that is so. */
async function stallOf(cluster: Cluster, { tasks, changedAt, disconnectedAt = Infinity }: State, now: number) {
  if (now >= disconnectedAt + STALLED_AFTER_MS) return 'the ECS agent is disconnected';
  if (tasks.unmoved.length === 0 || now < changedAt + STALLED_AFTER_MS) return undefined;
  type Reply = { protectedTasks?: Array<{ protectionEnabled?: boolean }> };
  const { protectedTasks = [] } = await cluster.call<Reply>('GetTaskProtection', { tasks: tasks.unmoved });
  if (protectedTasks.some(({ protectionEnabled }) => protectionEnabled)) return undefined;
  return `ECS has not moved ${tasks.unmoved[0]}. Another host may lack room, so see its service's events`;
}

async function look(
  cluster: Cluster,
  { ignoreTaskFamilies = [] }: DrainEcsStepSettings,
  last: State | undefined,
  { action, now, startedAt }: StepContext,
): Promise<StepOutcome<State>> {
  // Reads share a limit of 20 a second with the whole account, so a look at which nothing has changed makes just one.
  const known = last?.tasks.settledCount === undefined ? [] : await cluster.hosts(last.hostArns);
  const isUnchanged = known.length > 0 && countOf(known) === last!.tasks.settledCount;
  const hosts = isUnchanged
    ? known
    : (await cluster.hostsOf(action.instanceId)).filter(({ status }) => status !== 'REGISTRATION_FAILED');
  if (hosts.length === 0) {
    const detail = 'the instance is not registered in the cluster';
    return now < startedAt + JOIN_GRACE_MS ? { status: 'waiting', detail, retryAfter: 10 } : { status: 'done', detail };
  }

  // Tasks are counted only by a later look, which sees those that were placed at the last moment.
  if (hosts.some(({ status }) => status === 'ACTIVE' || status === 'REGISTERING')) {
    await setStatus(cluster, hosts, 'ACTIVE', 'DRAINING');
    return { status: 'waiting', detail: 'setting the host to DRAINING', retryAfter: 5 };
  }

  const tasks = isUnchanged ? last!.tasks : await readTasks(cluster, hosts, ignoreTaskFamilies);
  const state: State = {
    hostArns: hosts.map(({ containerInstanceArn }) => containerInstanceArn),
    tasks,
    changedAt: last?.tasks.work === tasks.work ? last.changedAt : now,
    disconnectedAt: hosts.some(({ agentConnected }) => agentConnected) ? undefined : last?.disconnectedAt ?? now,
  };

  if (tasks.work > 0) {
    const stall = await stallOf(cluster, state, now);
    const detail = `tasks that have not stopped: ${tasks.work}${stall ? `; ${stall}` : ''}`;
    return { status: 'waiting', detail, state, retryAfter: 15, stalled: stall !== undefined };
  }
  const isAgentGone = now >= (state.disconnectedAt ?? Infinity) + AGENT_GONE_AFTER_MS;
  const mayBeToldSoon = tasks.runningDaemons > 0 && now < state.changedAt + DAEMON_NOTICE_MS;
  if (isAgentGone || (tasks.stoppingHelpers === 0 && !mayBeToldSoon)) {
    return { status: 'done', detail: 'all tasks that it waits for have stopped' };
  }
  return { status: 'waiting', detail: 'daemons have not stopped', state, retryAfter: 15 };
}

export const step: Step<DrainEcsStepSettings, State> = async (settings, state, context) => {
  try {
    return await look(new Cluster(settings.cluster, context.send), settings, state, context);
  } catch (error) {
    if ((error as Error).name !== 'ClusterNotFoundException') throw error;
    return { status: 'failed', detail: `there is no cluster ${settings.cluster}` };
  }
};
