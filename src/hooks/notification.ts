import type { ILifecycleHookTarget, LifecycleHook } from 'aws-cdk-lib/aws-autoscaling';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { resourcesWrappedBy } from '../private/cdk-internals';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import type { HookProps } from './hook-props';
import { sharedByHooks } from './shared-by-hooks';

export interface Notification {
  readonly targetArn: string;
  readonly role: iam.IRole;
  /** The constructs that a message passes through, as far as the target shows them. */
  readonly carriers: unknown[];
}

/** Lets Auto Scaling send to the hook's target, if it has one. */
export function bindNotification(hook: Construct, group: Group, props: HookProps): Notification | undefined {
  const { notificationTarget: target, notificationRole } = props;
  if (!target) {
    if (notificationRole) fail(hook, 'notificationRole is of no use without a notificationTarget. Give one, or leave the role out.');
    return undefined;
  }

  if (typeof target !== 'object' || !['topicArn', 'queueArn', 'bind'].some((member) => member in target)) {
    fail(hook, `notificationTarget is ${target}, but must be a topic, a queue or a target from aws-autoscaling-hooktargets.`);
  }

  const scope = new Construct(hook, 'Notification');
  const shared = sharedByHooks(hook, group);
  const role = shared.notificationRole = notificationRole
    ?? shared.notificationRole
    ?? new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('autoscaling.amazonaws.com') });

  let arn;
  if ('topicArn' in target) {
    if (target.fifo) fail(hook, `notificationTarget ${target.node.path} is a FIFO topic, to which Auto Scaling cannot send. Use a standard topic.`);
    target.grantPublish(role);
    arn = target.topicArn;
  } else if ('queueArn' in target) {
    if (target.fifo) fail(hook, `notificationTarget ${target.node.path} is a FIFO queue, to which Auto Scaling cannot send. Use a standard queue.`);
    target.grantSendMessages(role);
    arn = target.queueArn;
  } else {
    arn = shared.targetArns.getOrInsertComputed(target, () => bindTarget(target, scope, role));
  }

  // A target such as FunctionHook is no construct, and has no accessor for the one that it wraps.
  const carriers = Construct.isConstruct(target) ? [target] : [scope, ...resourcesWrappedBy(target)];
  return { targetArn: arn, role, carriers };
}

/** An inline hook is no `LifecycleHook` resource. CDK's own targets use that argument for nothing. */
function bindTarget(target: ILifecycleHookTarget, scope: Construct, role: iam.IRole): string {
  return target.bind(scope, { role, lifecycleHook: scope as LifecycleHook }).notificationTargetArn;
}
