/**
 * The groups that a hook belongs to, and who waits in them.
 * There are two while CloudFormation replaces the group, and after a rename the old one has another logical id.
 */
import type { DispatchSettings } from '../../src/core/hook-settings';
import { chunks } from '../../src/core/lists';
import { LOGICAL_ID_TAG, STACK_TAG } from '../../src/core/names';
import type { Member } from '../../src/core/situation';
import {
  describeActivities,
  describeGroups,
  describeHookNames,
  describeMembers,
  describeWarmPool,
  MEMBERS_PER_REQUEST,
  type LiveGroup,
} from '../aws/auto-scaling';
import type { Send } from '../aws/light-client';
import type { GroupMember } from './dispatch';
import { isWaiting } from './wait-states';

/** Members come in one reply, and a warm pool fifty at a time. Past these sizes, activities are cheaper to read. */
const MOST_MEMBERS_TO_LIST = 1000;
const MOST_WARM_TO_LIST = 100;
const MOST_PAGES = 10;
const LOOK_BACK_MS = 15 * 60_000;
const WAITING_ACTIVITY = { launch: 'MidLifecycleAction', terminate: 'MidTerminatingLifecycleAction' };

const isSmall = ({ desiredCapacity, warmPoolSize = 0 }: LiveGroup) =>
  desiredCapacity <= MOST_MEMBERS_TO_LIST && warmPoolSize <= MOST_WARM_TO_LIST;

/** It lasts as long as an execution environment, which a change of the hook's group replaces. */
export class OwnGroups {
  private readonly names = new Set<string>();
  /** Those of the hook's groups. Absent until the stack's groups have been searched for the hook. */
  private logicalIds?: Set<string>;
  /** As of the last sweep. */
  private areSmall = false;

  constructor(
    private readonly settings: DispatchSettings,
    private readonly send: Send,
    private readonly now: () => number,
  ) {}

  public async has(name: string): Promise<boolean> {
    const { group } = this.settings;
    if ('name' in group) return name === group.name;
    if (this.names.has(name)) return true;
    const [found] = await describeGroups(this.send, { name }, false);
    if (!found || !await this.isOurs(found, group.tags)) return false;
    this.names.add(name);
    this.logicalIds?.add(found.tags.get(LOGICAL_ID_TAG)!);
    return true;
  }

  /**
   * The members in a state in which the hook may be holding them. For an idle group with no warm pool that takes one
   * call, or two if it is large.
   *
   * @param claimed gives the instances to leave out, and is called only if there is someone to leave out
   */
  public async waiting(claimed: () => Promise<Set<string>>): Promise<GroupMember[]> {
    let groups = this.areSmall ? [] : await this.describe(false);
    const withMembers = groups.every(isSmall);
    if (withMembers) groups = await this.describe(true);
    this.areSmall = groups.every(isSmall);

    let taken: Set<string> | undefined;
    const unclaimed = async (ids: string[]) => {
      if (ids.length > 0) taken ??= await claimed();
      return ids.filter((id) => !taken!.has(id));
    };
    const waiting = [];
    for (const group of groups) {
      const members = withMembers ? await this.allIn(group) : await this.likelyToWaitIn(group, unclaimed);
      const held = members.filter(({ state }) => isWaiting(this.settings.transition, state));
      const states = new Map(held.map(({ id, state }) => [id, state]));
      const ids = await unclaimed([...states.keys()]);
      waiting.push(...ids.map((id) => ({ groupName: group.name, id, state: states.get(id)! })));
    }
    return waiting;
  }

  /** The group that the settings describe counts even without the hook, which it gets after this function exists. */
  private async isOurs({ name, tags }: LiveGroup, wanted: Readonly<Record<string, string>>): Promise<boolean> {
    if (tags.get(STACK_TAG) !== wanted[STACK_TAG]) return false;
    return tags.get(LOGICAL_ID_TAG) === wanted[LOGICAL_ID_TAG]
      || (await describeHookNames(this.send, name)).includes(this.settings.hookName);
  }

  private async describe(withMembers: boolean): Promise<LiveGroup[]> {
    const { group } = this.settings;
    if ('name' in group) return describeGroups(this.send, group, withMembers);
    const inStack = { [STACK_TAG]: [group.tags[STACK_TAG]] };
    if (!this.logicalIds) {
      const logicalIds = new Set([group.tags[LOGICAL_ID_TAG]]);
      for (const found of await describeGroups(this.send, { tags: inStack }, false)) {
        if (await this.isOurs(found, group.tags)) logicalIds.add(found.tags.get(LOGICAL_ID_TAG)!);
      }
      this.logicalIds = logicalIds;
    }
    const tags = { ...inStack, [LOGICAL_ID_TAG]: [...this.logicalIds] };
    const groups = await describeGroups(this.send, { tags }, withMembers);
    for (const { name } of groups) this.names.add(name);
    return groups;
  }

  private async allIn(group: LiveGroup): Promise<Member[]> {
    return [...group.members, ...await this.warmPoolOf(group)];
  }

  private async warmPoolOf({ name, warmPoolSize }: LiveGroup): Promise<Member[]> {
    return warmPoolSize === undefined ? [] : describeWarmPool(this.send, name);
  }

  /** For a large group, whose members have not been listed. */
  private async likelyToWaitIn(group: LiveGroup, unclaimed: (ids: string[]) => Promise<string[]>): Promise<Member[]> {
    const midAction = await this.midAction(group.name);
    if (!midAction) {
      const [listed = group] = await describeGroups(this.send, { name: group.name }, true);
      return this.allIn(listed);
    }
    const ids = await unclaimed(midAction);
    const members = [];
    for (const some of chunks(ids, MEMBERS_PER_REQUEST)) members.push(...await describeMembers(this.send, some));
    return members.length < ids.length ? [...members, ...await this.warmPoolOf(group)] : members;
  }

  /** The instances that wait on a hook, by the group's activities. Nothing if there are too many of those to read. */
  private async midAction(groupName: string): Promise<string[] | undefined> {
    const ids = [];
    let pageToken: string | undefined;
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      const { activities, nextPage } = await describeActivities(this.send, groupName, pageToken);
      const waiting = activities.filter(({ status }) => status === WAITING_ACTIVITY[this.settings.transition]);
      ids.push(...waiting.flatMap(({ instanceId }) => instanceId ?? []));
      // Those under way are said to come first. If they come by age after all, each is still seen by several sweeps.
      const finished = activities.filter(({ isFinished }) => isFinished);
      if (!nextPage || finished.some(({ startedAt }) => startedAt < this.now() - LOOK_BACK_MS)) return ids;
      pageToken = nextPage;
    }
    return undefined;
  }
}
