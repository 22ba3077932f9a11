import { Stack } from 'aws-cdk-lib';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { Group } from '../private/group';

export interface SharedByHooks {
  drainHook?: Construct;
  notificationRole?: IRole;
  /** What each notification target gave when it was first bound. Some make a new topic each time. */
  readonly targetArns: Map<object, string>;
}

const stacks = new WeakMap<Stack, Map<unknown, SharedByHooks>>();

/** What the hooks of one group have in common, however each was handed the group. */
export function sharedByHooks(hook: Construct, group: Group): SharedByHooks {
  const stack = Stack.of(hook);
  const key = group.resource ?? JSON.stringify(stack.resolve(group.name));
  return stacks.getOrInsert(stack, new Map()).getOrInsert(key, { targetArns: new Map() });
}
