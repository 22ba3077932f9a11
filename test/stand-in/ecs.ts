/** ECS: the hosts, tasks and services of one cluster, which answers to any name. */
import { ACCOUNT, REGION } from '../support/loopback';
import { pageOf } from './paging';
import type { Api, StandIn } from './server';
import { AwsError, json } from './wire';

export interface EcsTask {
  arn: string;
  host: EcsHost;
  /** Absent for a standalone task. */
  service?: string;
  /** Of its task definition. Default: the service's name, or `job`. */
  family?: string;
  desiredStatus: 'RUNNING' | 'STOPPED';
  lastStatus: string;
  /** It has task scale-in protection. */
  protected?: boolean;
  /** Milliseconds since the epoch. */
  createdAt: number;
}

export interface EcsHost {
  arn: string;
  instanceId: string;
  status: string;
  agentConnected: boolean;
  tasks: EcsTask[];
}

const arnOf = (resource: string, name: string) => `arn:aws:ecs:${REGION}:${ACCOUNT}:${resource}/workers/${name}`;

class Cluster {
  public exists = true;
  public readonly hosts = new Map<string, EcsHost>();
  public readonly tasks = new Map<string, EcsTask>();
  /** Scheduling strategies by service name. A service that is not set here is a replica service. */
  public readonly services = new Map<string, 'DAEMON' | 'REPLICA'>();
  /** ECS may end a page early. */
  public pageSize = 100;
  /** Leaves out the hosts' fields that nothing reads, for tests on a virtual clock. */
  public lean = false;
  /** Called when a host is set to `DRAINING`. Its tasks stop only when a test says so. */
  public onDrain = (_host: EcsHost): void => {};
  /** One bucket serves all reads of hosts and tasks. */
  public bucket?: { tokens: number; at: number };
  private made = 0;

  /** Registers an instance, with one running task of each service named. */
  public register(instanceId: string, ...services: string[]): EcsHost {
    const host = {
      arn: arnOf('container-instance', this.id()),
      instanceId,
      status: 'ACTIVE',
      agentConnected: true,
      tasks: [],
    };
    this.hosts.set(host.arn, host);
    for (const service of services) this.run(host, { service });
    return host;
  }

  public run(host: EcsHost, given: Partial<EcsTask> = {}): EcsTask {
    const task: EcsTask = {
      arn: arnOf('task', this.id()),
      host,
      desiredStatus: 'RUNNING',
      lastStatus: 'RUNNING',
      createdAt: 0,
      ...given,
    };
    if (task.service && !this.services.has(task.service)) this.services.set(task.service, 'REPLICA');
    this.tasks.set(task.arn, task);
    host.tasks.push(task);
    return task;
  }

  public stop(task: EcsTask, lastStatus = 'STOPPED'): void {
    Object.assign(task, { desiredStatus: 'STOPPED', lastStatus });
  }

  private id(): string {
    return (++this.made).toString(16).padStart(32, '0');
  }
}

export const ecsState = () => new Cluster();

const THROTTLE = new AwsError('ThrottlingException', 'Rate exceeded');
const RATE = { burst: 100, perSecond: 20 };
const invalid = (message: string) => new AwsError('InvalidParameterException', message);
const count = (tasks: EcsTask[], isPending: boolean) =>
  tasks.filter(
    ({ desiredStatus, lastStatus }) => desiredStatus === 'RUNNING' && (lastStatus !== 'RUNNING') === isPending,
  ).length;
const tasksOf = (cluster: Cluster, name: string) =>
  [...cluster.tasks.values()].filter(({ service }) => service === name);

function clusterOf({ account }: StandIn): Cluster {
  const cluster = account.state(ecsState);
  if (!cluster.exists) throw new AwsError('ClusterNotFoundException', 'Cluster not found.');
  return cluster;
}

function read(aws: StandIn): Cluster {
  const cluster = clusterOf(aws);
  if (!aws.enforceRates) return cluster;
  const now = aws.now();
  const { tokens: had, at } = cluster.bucket ?? { tokens: RATE.burst, at: now };
  const tokens = Math.min(RATE.burst, had + Math.max(0, now - at) / 1000 * RATE.perSecond);
  if (tokens < 1) throw THROTTLE;
  cluster.bucket = { tokens: tokens - 1, at: now };
  return cluster;
}

function list(field: string, arns: string[], { maxResults = 100, nextToken }: any, { pageSize }: Cluster) {
  if (maxResults < 1 || maxResults > 100) throw invalid('maxResults must be between 1 and 100.');
  const { page, next } = pageOf(arns, nextToken, Math.min(maxResults, pageSize));
  return { [field]: page, nextToken: next };
}

function describe<Item>(
  field: string,
  arns: string[] = [],
  max: number,
  find: (arn: string) => Item | undefined,
  show: (item: Item) => object,
) {
  if (arns.length < 1 || arns.length > max) throw invalid(`${field} must have 1 to ${max} items.`);
  return {
    [field]: arns.flatMap((arn) => find(arn) ?? []).map((item) => show(item as Item)),
    failures: arns.filter((arn) => !find(arn)).map((arn) => ({ arn, reason: 'MISSING' })),
  };
}

/** Fields that nothing reads, so that replies weigh what ECS's do: about 5 KB a host and 2 KB a task. */
const HOST_BULK = { attributes: Array.from({ length: 70 }, (_, n) => ({ name: `com.amazonaws.ecs.capability.docker-remote-api.1.${n}` })) };
const TASK_BULK = {
  containers: [{ name: 'app', image: 'x'.repeat(200), networkBindings: [], runtimeId: 'x'.repeat(1400) }],
};

const showHost = ({ arn, instanceId, status, agentConnected, tasks }: EcsHost) => ({
  containerInstanceArn: arn,
  ec2InstanceId: instanceId,
  status,
  agentConnected,
  runningTasksCount: count(tasks, false),
  pendingTasksCount: count(tasks, true),
});

const showTask = ({
  arn,
  host,
  service,
  family = service ?? 'job',
  desiredStatus,
  lastStatus,
  createdAt,
}: EcsTask) => ({
  taskArn: arn,
  containerInstanceArn: host.arn,
  group: service ? `service:${service}` : `family:${family}`,
  taskDefinitionArn: `arn:aws:ecs:${REGION}:${ACCOUNT}:task-definition/${family}:7`,
  desiredStatus,
  lastStatus,
  createdAt: createdAt / 1000,
  ...TASK_BULK,
});

export const ecs: Api = {
  service: 'ecs',
  protocol: json,
  throttle: THROTTLE,
  rate: RATE,
  operations: {
    ListContainerInstances: (input, aws) => {
      const cluster = read(aws);
      const id = input.filter && /^ec2InstanceId ?== ?'?(i-\w+)'?$/.exec(input.filter)?.[1];
      if (input.filter && !id) throw invalid(`The stand-in cannot read the filter ${input.filter}`);
      const hosts = [...cluster.hosts.values()].filter(
        ({ status, instanceId }) => status !== 'INACTIVE' && (!id || instanceId === id),
      );
      return list('containerInstanceArns', hosts.map(({ arn }) => arn), input, cluster);
    },

    DescribeContainerInstances: ({ containerInstances }, aws) => {
      const { hosts, lean } = read(aws);
      const show = (host: EcsHost) => ({ ...showHost(host), ...(!lean && HOST_BULK) });
      return describe('containerInstances', containerInstances, 100, (arn) => hosts.get(arn), show);
    },

    UpdateContainerInstancesState: ({ containerInstances, status }, aws) => {
      const cluster = clusterOf(aws);
      return describe('containerInstances', containerInstances, 10, (arn) => cluster.hosts.get(arn), (host) => {
        if (host.status !== 'ACTIVE' && host.status !== 'DRAINING') throw invalid('Container instances can only be set to DRAINING once they are ACTIVE.');
        host.status = status;
        if (status === 'DRAINING') cluster.onDrain(host);
        return showHost(host);
      });
    },

    ListTasks: (input, aws) => {
      const cluster = read(aws);
      const { containerInstance, serviceName, desiredStatus = 'RUNNING' } = input;
      if (containerInstance && serviceName) throw invalid('Cannot specify serviceName with other arguments');
      if (containerInstance && !cluster.hosts.has(containerInstance))
        throw invalid('Referenced container instance was not found');
      if (serviceName && !cluster.services.has(serviceName))
        throw new AwsError('ServiceNotFoundException', 'Service not found.');
      const tasks
        = cluster.hosts.get(containerInstance)?.tasks
          ?? (serviceName ? tasksOf(cluster, serviceName) : [...cluster.tasks.values()]);
      return list(
        'taskArns',
        tasks.filter((task) => task.desiredStatus === desiredStatus).map(({ arn }) => arn),
        input,
        cluster,
      );
    },

    DescribeTasks: (input, aws) => {
      const { tasks } = read(aws);
      return describe('tasks', input.tasks, 100, (arn) => tasks.get(arn), showTask);
    },

    GetTaskProtection: (input, aws) => {
      const { tasks } = clusterOf(aws);
      const show = (task: EcsTask) => ({ taskArn: task.arn, protectionEnabled: task.protected ?? false });
      return describe('protectedTasks', input.tasks, 10, (arn) => tasks.get(arn), show);
    },

    ListServices: (input, aws) => {
      const cluster = clusterOf(aws);
      const services = [...cluster.services].filter(
        ([, strategy]) => strategy === (input.schedulingStrategy ?? strategy),
      );
      return list(
        'serviceArns',
        services.map(([name]) => arnOf('service', name)),
        { maxResults: 10, ...input },
        cluster,
      );
    },

    DescribeServices: ({ services }, aws) => {
      const cluster = clusterOf(aws);
      const find = (arn: string) => [...cluster.services.keys()].find((name) => name === arn.split('/').pop());
      return describe('services', services, 10, find, (name) => ({
        serviceArn: arnOf('service', name),
        serviceName: name,
        status: 'ACTIVE',
        schedulingStrategy: cluster.services.get(name),
        runningCount: count(tasksOf(cluster, name), false),
        pendingCount: count(tasksOf(cluster, name), true),
      }));
    },
  },
};
