import type { Member } from '../../src/core/situation';
import type { ReadContext } from '../signals/reader';
import type { LiveGroup } from './group';

/** What one call learns of the live group. Each question is asked at most once, and a failure leaves its answer unknown. */
export class GroupReader {
  public members?: Member[];
  public deleting = false;
  private isAwaited = false;
  private group?: Promise<LiveGroup>;
  private membersRead?: Promise<void>;
  private teardownChecked?: Promise<void>;

  constructor(private readonly context: ReadContext, private readonly countsDrains: boolean) {}

  public readMembers(): Promise<void> {
    return this.membersRead ??= (async () => {
      this.isAwaited = true;
      const { send, groupName } = this.context;
      const { members, reusesInstances } = await (this.group = this.read(true));
      const warm = this.countsDrains && reusesInstances ? await (await import('./group')).readWarmPool(send, groupName) : [];
      this.members = members.concat(warm);
    })().catch(this.context.failed).finally(() => (this.isAwaited = false));
  }

  public checkTeardown(): Promise<void> {
    return this.teardownChecked ??= (async () => {
      const group = await (this.group ?? this.read(false));
      // People schedule a maximum of 0 every night, so that alone means nothing.
      if (group.maxSize !== 0 || group.deletionProtected) return;
      this.deleting = await (await import('./teardown')).isBeingDeleted(this.context.send, this.context.groupName, group.tags);
    })().catch(this.context.failed);
  }

  public close(): void {
    if (this.isAwaited && !this.deleting) this.context.failed('The group was not read in time');
  }

  private async read(withMembers: boolean): Promise<LiveGroup> {
    return (await import('./group')).readGroup(this.context.send, this.context.groupName, withMembers);
  }
}
