/** The parts of ECS that the signal and the drain step share. */
import { defaultEndpointResolver } from '@aws-sdk/client-ecs/dist-es/endpoint/endpointResolver';
import { chunks } from '../../src/core/lists';
import { jsonProtocol } from '../aws/json-protocol';
import type { Send } from '../aws/light-client';

/** A container instance. Its counts go by desired status, and include daemons. */
export interface Host {
  readonly containerInstanceArn: string;
  readonly ec2InstanceId: string;
  readonly status: string;
  readonly agentConnected?: boolean;
  readonly runningTasksCount?: number;
  readonly pendingTasksCount?: number;
}

export interface Task {
  readonly taskArn: string;
  /** `service:NAME` for a service's task. */
  readonly group?: string;
  /** It ends in `task-definition/FAMILY:REVISION`. */
  readonly taskDefinitionArn?: string;
  readonly lastStatus?: string;
  readonly desiredStatus?: string;
}

export interface Daemon {
  readonly serviceName: string;
  readonly schedulingStrategy?: string;
}

interface Failure { readonly arn?: string; readonly reason?: string }

export const PAGE_SIZE = 100;
const SERVICES_PER_REQUEST = 10;
const LIST_FIELDS = {
  ListContainerInstances: 'containerInstanceArns',
  ListTasks: 'taskArns',
  ListServices: 'serviceArns',
} as const;

type ListOperation = keyof typeof LIST_FIELDS;
interface Page { readonly arns: string[]; readonly nextToken?: string }

const ecs = jsonProtocol({
  signingName: 'ecs',
  target: 'AmazonEC2ContainerServiceV20141113',
  version: '1.1',
  resolveEndpoint: defaultEndpointResolver,
});

export const tasksOn = ({ runningTasksCount = 0, pendingTasksCount = 0 }: Host) =>
  runningTasksCount + pendingTasksCount;
export const isDaemon = ({ group }: Task, daemons: readonly Daemon[]) =>
  daemons.some(({ serviceName }) => group === `service:${serviceName}`);

/** Whether the task's definition belongs to one of these families. */
export function isOfFamily({ taskDefinitionArn = '' }: Task, families: readonly string[] = []): boolean {
  return families.some((family) => taskDefinitionArn.includes(`:task-definition/${family}:`));
}

export class Cluster {
  constructor(
    private readonly cluster: string,
    private readonly send: Send,
  ) {}

  public async call<Output>(operation: string, input: object): Promise<Output> {
    return this.send(ecs<Output>(operation, { cluster: this.cluster, ...input }));
  }

  public async* pages(operation: ListOperation, input: object, from?: string): AsyncGenerator<Page> {
    let nextToken = from;
    do {
      const page = await this.call<Record<string, never>>(operation, { ...input, maxResults: PAGE_SIZE, nextToken });
      nextToken = page.nextToken || undefined;
      yield { arns: page[LIST_FIELDS[operation]] ?? [], nextToken };
    } while (nextToken);
  }

  public async list(operation: ListOperation, input: object): Promise<string[]> {
    const all: string[] = [];
    for await (const { arns } of this.pages(operation, input)) all.push(...arns);
    return all;
  }

  /** Those that are still registered. */
  public async hosts(arns: readonly string[]): Promise<Host[]> {
    const hosts = await this.describe<Host>('DescribeContainerInstances', 'containerInstances', arns, PAGE_SIZE);
    return hosts.filter(({ status }) => status !== 'INACTIVE');
  }

  /** Usually one or none; an agent that lost its state registers again, and the old host stays. */
  public hostArnsOf(instanceId: string): Promise<string[]> {
    return this.list('ListContainerInstances', { filter: `ec2InstanceId == ${instanceId}` });
  }

  public async hostsOf(instanceId: string): Promise<Host[]> {
    const hosts = await this.hosts(await this.hostArnsOf(instanceId));
    return hosts.filter(({ ec2InstanceId }) => ec2InstanceId === instanceId);
  }

  public tasks(arns: readonly string[]): Promise<Task[]> {
    return this.describe('DescribeTasks', 'tasks', arns, PAGE_SIZE);
  }

  public daemonArns(): Promise<string[]> {
    return this.list('ListServices', { schedulingStrategy: 'DAEMON' });
  }

  /** The daemon services among these, or all of the cluster's. */
  public async daemons(among?: readonly string[]): Promise<Daemon[]> {
    const arns = among ?? (await this.daemonArns());
    const services = await this.describe<Daemon>('DescribeServices', 'services', arns, SERVICES_PER_REQUEST);
    return services.filter(({ schedulingStrategy }) => schedulingStrategy === 'DAEMON');
  }

  /** Leaves out what ECS no longer knows. Any other failure throws, since it must not pass for absence. */
  private async describe<Item>(
    operation: string,
    field: string,
    arns: readonly string[],
    size: number,
  ): Promise<Item[]> {
    type Reply = Record<string, Item[]> & { failures?: Failure[] };
    const ask = (batch: string[]) => this.call<Reply>(operation, { [field]: batch });
    const replies = await Promise.all(chunks(arns, size).map(ask));
    const failure = replies
      .flatMap(({ failures = [] }) => failures)
      .find(({ reason }) => reason !== 'MISSING' && reason !== 'INACTIVE');
    if (failure) throw new Error(`${operation} failed for ${failure.arn}: ${failure.reason}`);
    return replies.flatMap((reply) => reply[field] ?? []);
  }
}
