import { STACK_TAG } from '../../src/core/names';
import { unawaited } from '../../src/core/promises';
import type { Member } from '../../src/core/situation';
import type { LiveGroup } from '../aws/auto-scaling';
import type { ReadContext } from '../signals/reader';

/** Most calls never read the group, so these are loaded on demand. */
const autoScaling = () => import('../aws/auto-scaling');
const teardown = () => import('./teardown');

const LAUNCHING = ['PreInService', 'MidLifecycleAction'];

/** What one call learns of the live group. Each question is asked once, and a failure leaves its answer unknown. */
export class GroupReader {
  public members?: Member[];
  public deleting = false;
  /** Rises whenever `members` or `deleting` changes. */
  public changes = 0;
  /** The group as an earlier call found it. It tells which further requests to send without waiting for the group. */
  private readonly earlier: { group?: LiveGroup };
  private group?: Promise<LiveGroup>;
  private membersRead?: Promise<void>;
  private teardownChecked?: Promise<void>;
  private isAwaited = false;

  /** @param countsDrains `members` must include the instances that drain on their way back to the warm pool */
  constructor(private readonly context: ReadContext, private readonly countsDrains: boolean) {
    this.earlier = context.warm.get(`group ${context.groupName}`, () => ({}));
  }

  public readMembers(): Promise<void> {
    this.isAwaited ||= !this.membersRead;
    return this.membersRead ??= this.listMembers().catch(this.context.failed).finally(() => (this.isAwaited = false));
  }

  public checkTeardown(): Promise<void> {
    return this.teardownChecked ??= this.findTeardown().catch(this.context.failed);
  }

  public close(): void {
    if (this.isAwaited && !this.members && !this.deleting) this.context.failed('The group was not read in time');
  }

  private async listMembers(): Promise<void> {
    const hasReturns = (group?: LiveGroup) => this.countsDrains && group?.reusesInstances;
    const early = hasReturns(this.earlier.group) ? this.readWarmPool() : undefined;
    const group = await (this.group = this.readGroup(true));
    if (!hasReturns(group)) return this.setMembers(group.members);

    // Until the activities tell launches from drains, every instance on its way into the pool counts as a drain.
    const { instances, launching } = early ?? this.readWarmPool();
    const warm = await instances;
    this.setMembers(group.members.concat(warm));
    const launches = await launching;
    this.setMembers(group.members.concat(warm.filter(({ id }) => !launches.has(id))));
  }

  private setMembers(members: Member[]): void {
    this.members = members;
    this.changes++;
  }

  private readWarmPool(): { instances: Promise<Member[]>; launching: Promise<Set<string | undefined>> } {
    const { send, groupName } = this.context;
    const instances = autoScaling().then(({ describeWarmPool }) => describeWarmPool(send, groupName));
    return { instances: unawaited(instances), launching: unawaited(this.readLaunches()) };
  }

  /** An instance that launches into the warm pool has the same state as one that drains into it. */
  private async readLaunches(): Promise<Set<string | undefined>> {
    const { describeActivities } = await autoScaling();
    const launches = new Set<string | undefined>();
    for (let pageToken; ;) {
      const { activities, nextPage } = await describeActivities(this.context.send, this.context.groupName, pageToken);
      const underWay = activities.filter(({ isFinished }) => !isFinished);
      for (const { status, isLaunch, instanceId } of underWay) {
        if (isLaunch || LAUNCHING.includes(status)) launches.add(instanceId);
      }
      // Activities that are under way come first.
      if (!nextPage || underWay.length < activities.length) return launches;
      pageToken = nextPage;
    }
  }

  private async findTeardown(): Promise<void> {
    // People schedule a maximum of 0 every night, so that alone means nothing.
    const mayBeDeleted = (group: LiveGroup) =>
      group.maxSize === 0 && group.deletionProtection !== 'prevent-all-deletion';
    const askStack = async ({ name, tags }: LiveGroup) =>
      (await teardown()).isBeingDeleted(this.context.send, name, tags);

    const earlier = this.earlier.group;
    const early = earlier && mayBeDeleted(earlier) ? unawaited(askStack(earlier)) : undefined;
    const group = await (this.group ?? this.readGroup(false));
    if (!mayBeDeleted(group)) return;
    const stackOf = (of?: LiveGroup) => of?.tags.get(STACK_TAG);
    this.deleting = await (early && stackOf(earlier) === stackOf(group) ? early : askStack(group));
    this.changes += Number(this.deleting);
  }

  private async readGroup(withMembers: boolean): Promise<LiveGroup> {
    const group = await (await autoScaling()).describeGroup(this.context.send, this.context.groupName, withMembers);
    this.earlier.group = { ...group, members: [] };
    return group;
  }
}
