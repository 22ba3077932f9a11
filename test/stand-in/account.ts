import { ACCOUNT, REGION } from '../support/loopback';

export interface Instance {
  id: string;
  zone: string;
  market: 'on-demand' | 'spot';
  type: string;
  /** Milliseconds since the epoch. */
  launchTime: number;
  /** EC2's state. */
  state: string;
  privateAddress: string;
  tags: Record<string, string>;
  /** The newest datapoint of each metric, by name. */
  metrics: Record<string, number | undefined>;
  group?: string;
  lifecycleState: string;
  healthy: boolean;
  protectedFromScaleIn: boolean;
  weight?: number;
}

export interface Group {
  name: string;
  /** Set on the group and on its instances. */
  tags: Record<string, string>;
  /** Further fields of DescribeAutoScalingGroups, as AWS names them. */
  fields: Record<string, unknown>;
}

export const GROUP = 'workers';

export const groupArn = (name: string) =>
  `arn:aws:autoscaling:${REGION}:${ACCOUNT}:autoScalingGroup:6f1c2b0e-0000-4000-8000-000000000000:autoScalingGroupName/${name}`;

/** What exists in the stand-in's account. */
export class Account {
  public readonly instances = new Map<string, Instance>();
  public readonly groups = new Map<string, Group>();
  private readonly states = new Map<() => unknown, unknown>();

  /** The state of one more service, made on first use: `account.state(ecsState)`. */
  public state<State>(create: () => State): State {
    return this.states.getOrInsertComputed(create, () => create()) as State;
  }

  public group(name = GROUP): Group {
    return this.groups.getOrInsertComputed(name, () => ({ name, tags: {}, fields: {} }));
  }

  /** A running, healthy, day-old member of `GROUP`, unless told otherwise. */
  public launch(given: Partial<Instance> = {}): Instance {
    const instance: Instance = {
      id: `i-${(this.instances.size + 1).toString(16).padStart(17, '0')}`,
      zone: `${REGION}a`,
      market: 'on-demand',
      type: 'm7g.large',
      launchTime: Date.now() - 86_400_000,
      state: 'running',
      privateAddress: '127.0.0.1',
      tags: {},
      metrics: {},
      group: GROUP,
      lifecycleState: 'InService',
      healthy: true,
      protectedFromScaleIn: false,
      ...given,
    };
    if (instance.group) this.group(instance.group);
    this.instances.set(instance.id, instance);
    return instance;
  }

  /** Warm pool included. */
  public members(group = GROUP): Instance[] {
    return [...this.instances.values()].filter((instance) => instance.group === group);
  }

  public tagsOf(instance: Instance): Record<string, string> {
    const inherited = instance.group
      ? { 'aws:autoscaling:groupName': instance.group, ...this.group(instance.group).tags }
      : {};
    return { ...inherited, ...instance.tags };
  }
}
