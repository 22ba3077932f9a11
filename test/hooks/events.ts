/** EventBridge's events, in AWS's documented form. */
import type { Action } from '../stand-in/lifecycle';
import { ACCOUNT, REGION } from '../support/loopback';

function envelope(source: string, type: string, at: number, detail: object): any {
  return { version: '0', id: `event-${at}`, 'detail-type': type, source, account: ACCOUNT, time: new Date(at).toISOString(), region: REGION, resources: [], detail };
}

export const lifecycleEvent = ({ token, hook, instance, transition, startedAt, origin, destination, replacesRootVolume }: Action) =>
  envelope('aws.autoscaling', `EC2 Instance-${transition} Lifecycle Action`, startedAt, {
    LifecycleActionToken: token,
    AutoScalingGroupName: hook.AutoScalingGroupName,
    LifecycleHookName: hook.LifecycleHookName,
    EC2InstanceId: instance.id,
    LifecycleTransition: hook.LifecycleTransition,
    NotificationMetadata: hook.NotificationMetadata,
    Origin: origin,
    Destination: destination,
    Action: replacesRootVolume ? 'ReplaceRootVolume' : undefined,
  });

export const spotWarningEvent = (instanceId: string, at: number) =>
  envelope('aws.ec2', 'EC2 Spot Instance Interruption Warning', at, { 'instance-id': instanceId, 'instance-action': 'terminate' });

export const scheduledEvent = (at: number) => envelope('aws.events', 'Scheduled Event', at, {});

/** Exact values, which is all that our rules use. */
export function matches(pattern: any, event: any): boolean {
  return Object.entries<any>(pattern).every(([name, wanted]) => (Array.isArray(wanted) ? wanted.includes(event?.[name]) : matches(wanted, event?.[name])));
}
