/** EventBridge's events, in AWS's documented form. */
import type { Action } from '../stand-in/lifecycle';
import { ACCOUNT, REGION } from '../support/loopback';

function envelope(source: string, type: string, at: number, detail: object): any {
  const place = { account: ACCOUNT, region: REGION, resources: [] };
  const time = new Date(at).toISOString();
  return { version: '0', id: `event-${at}`, 'detail-type': type, source, time, ...place, detail };
}

export const lifecycleEvent = ({ token, hook, instance, transition, startedAt, ...route }: Action) =>
  envelope('aws.autoscaling', `EC2 Instance-${transition} Lifecycle Action`, startedAt, {
    LifecycleActionToken: token,
    AutoScalingGroupName: hook.AutoScalingGroupName,
    LifecycleHookName: hook.LifecycleHookName,
    EC2InstanceId: instance.id,
    LifecycleTransition: hook.LifecycleTransition,
    NotificationMetadata: hook.NotificationMetadata,
    Origin: route.origin,
    Destination: route.destination,
    Action: route.replacesRootVolume ? 'ReplaceRootVolume' : undefined,
  });

export const spotWarningEvent = (instanceId: string, at: number) => {
  const detail = { 'instance-id': instanceId, 'instance-action': 'terminate' };
  return envelope('aws.ec2', 'EC2 Spot Instance Interruption Warning', at, detail);
};

export const scheduledEvent = (at: number) => envelope('aws.events', 'Scheduled Event', at, {});

/** Exact values and `$or`, which is all that our rules use. */
export function matches(pattern: any, event: any): boolean {
  return Object.entries<any>(pattern).every(([name, wanted]) => {
    if (name === '$or') return wanted.some((branch: any) => matches(branch, event));
    return Array.isArray(wanted) ? wanted.includes(event?.[name]) : matches(wanted, event?.[name]);
  });
}
