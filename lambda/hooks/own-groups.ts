/** The groups that a hook belongs to, and who waits in them. There are two while CloudFormation replaces the group. */
import {
  paginateDescribeAutoScalingGroups,
  paginateDescribeScalingActivities,
  type AutoScalingGroup,
  type DescribeAutoScalingGroupsCommandInput,
  type Instance,
} from '@aws-sdk/client-auto-scaling';
import type { DispatchSettings } from '../../src/core/hook-settings';
import { chunks } from '../signals/reader';
import type { Member } from './dispatch';
import { autoScaling, describeMembers, describeWarmPool } from './lifecycle';
import { isWaiting } from './wait-states';

/** Members come in one reply of half a kilobyte each, but a warm pool comes fifty at a time. Past these, activities are cheaper. */
const MOST_MEMBERS_TO_LIST = 1000;
const MOST_WARM_TO_LIST = 100;
const MOST_PAGES = 10;
const LOOK_BACK_MS = 15 * 60_000;
const WAITING_ACTIVITY = { launch: 'MidLifecycleAction', terminate: 'MidTerminatingLifecycleAction' };
const FINISHED = ['Successful', 'Failed', 'Cancelled'];

const isSmall = ({ DesiredCapacity = 0, WarmPoolSize = 0 }: AutoScalingGroup) => DesiredCapacity <= MOST_MEMBERS_TO_LIST && WarmPoolSize <= MOST_WARM_TO_LIST;

export class OwnGroups {
  /** As of the last look, which any sweep renews. */
  private groups: AutoScalingGroup[] = [];

  constructor(private readonly settings: DispatchSettings) {}

  public async has(name: string): Promise<boolean> {
    const { group } = this.settings;
    if ('name' in group) return name === group.name;
    const among = (groups: AutoScalingGroup[]) => groups.some(({ AutoScalingGroupName }) => AutoScalingGroupName === name);
    return among(this.groups) || among(await this.describe(false));
  }

  /** One call, if the group is idle and has no warm pool; two if it is large. */
  public async waiting(claimed: () => Promise<Set<string>>): Promise<Member[]> {
    const knownSmall = () => this.groups.length > 0 && this.groups.every(isSmall);
    if (!knownSmall()) await this.describe(false);
    const listed = knownSmall();
    const groups = listed ? await this.describe(true) : this.groups;

    let taken: Set<string> | undefined;
    const unclaimed = async (ids: string[]) => {
      if (ids.length > 0) taken ??= await claimed();
      return ids.filter((id) => !taken!.has(id));
    };
    const waiting = [];
    for (const group of groups) {
      const groupName = group.AutoScalingGroupName!;
      const ids = listed ? undefined : await this.midAction(groupName);
      const found = ids
        ? await describeSome(group, await unclaimed(ids))
        : await allOf(listed ? group : (await describeGroups({ AutoScalingGroupNames: [groupName], IncludeInstances: true }))[0]);
      const held = found.filter(({ LifecycleState }) => isWaiting(this.settings.transition, LifecycleState));
      const states = new Map(held.map(({ InstanceId, LifecycleState }) => [InstanceId!, LifecycleState!]));
      waiting.push(...(await unclaimed([...states.keys()])).map((instanceId) => ({ groupName, instanceId, state: states.get(instanceId)! })));
    }
    return waiting;
  }

  private async describe(IncludeInstances: boolean): Promise<AutoScalingGroup[]> {
    const { group } = this.settings;
    const which = 'name' in group
      ? { AutoScalingGroupNames: [group.name] }
      : { Filters: Object.entries(group.tags).map(([key, value]) => ({ Name: `tag:${key}`, Values: [value] })) };
    return this.groups = await describeGroups({ ...which, IncludeInstances });
  }

  /** The instances that wait on a hook, by the group's activities; nothing if there are too many of those to read. */
  private async midAction(groupName: string): Promise<string[] | undefined> {
    const ids = [];
    let pages = 0;
    for await (const page of paginateDescribeScalingActivities({ client: autoScaling, pageSize: 100 }, { AutoScalingGroupName: groupName })) {
      const { Activities = [], NextToken } = page;
      const waiting = Activities.filter(({ StatusCode }) => StatusCode === WAITING_ACTIVITY[this.settings.transition]);
      // Only its text names an activity's instance.
      ids.push(...waiting.flatMap(({ Description }) => Description?.match(/\bi-\w+/) ?? []));
      // Those under way are said to come first. If they come by age after all, each is still seen by several sweeps.
      if (Activities.some(({ StatusCode, StartTime }) => FINISHED.includes(StatusCode!) && StartTime!.getTime() < Date.now() - LOOK_BACK_MS)) break;
      if (NextToken && ++pages === MOST_PAGES) return undefined;
    }
    return ids;
  }
}

async function describeGroups(input: DescribeAutoScalingGroupsCommandInput): Promise<AutoScalingGroup[]> {
  const groups = [];
  for await (const page of paginateDescribeAutoScalingGroups({ client: autoScaling }, input)) groups.push(...page.AutoScalingGroups ?? []);
  return groups;
}

async function allOf(group: AutoScalingGroup | undefined): Promise<Instance[]> {
  return group ? [...group.Instances ?? [], ...await warmPoolOf(group)] : [];
}

async function warmPoolOf({ AutoScalingGroupName, WarmPoolConfiguration, WarmPoolSize }: AutoScalingGroup): Promise<Instance[]> {
  return WarmPoolConfiguration || WarmPoolSize ? describeWarmPool(AutoScalingGroupName!) : [];
}

async function describeSome(group: AutoScalingGroup, ids: string[]): Promise<Array<{ InstanceId?: string; LifecycleState?: string }>> {
  const members = [];
  for (const some of chunks(ids, 50)) members.push(...await describeMembers(some));
  return members.length < ids.length ? [...members, ...await warmPoolOf(group)] : members;
}
