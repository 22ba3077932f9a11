/** Whether anything hears each lifecycle hook. */
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { ListSubscriptionsByTopicCommand, SNSClient } from '@aws-sdk/client-sns';
import { placeOf } from '../aws/arn';
import { ifNotFound } from '../aws/failure';
import { duration } from '../terminal';
import { fault, note, warning, type Check, type Finding } from './finding';
import { mayBeOurs, metadataOf, transitionOfActivity, transitionOfHook } from './hooks';
import type { Subject } from './subject';

/** Why nothing hears the hook's notification target; undefined if something may. Who reads a queue cannot be seen. */
async function deafTarget(TopicArn: string, { session, group }: Subject): Promise<string | undefined> {
  const { service, account } = placeOf(TopicArn);
  // CodeDeploy and EKS use targets in accounts of their own.
  if (service !== 'sns' || account !== group.account) return undefined;
  const command = new ListSubscriptionsByTopicCommand({ TopicArn });
  const page = await session.client(SNSClient, 'sns').send(command).catch(ifNotFound);
  if (!page) return `its topic ${TopicArn} does not exist`;
  const confirmed = page.NextToken || page.Subscriptions?.some((one) => one.SubscriptionArn?.startsWith('arn:'));
  return confirmed ? undefined : `its topic ${TopicArn} has no confirmed subscription`;
}

/**
 * An instance may complete a hook by itself, and that shows only in how the last activity ended.
 * Undefined if there is none, or if it does not tell.
 */
async function lastOutcome(hook: LifecycleHook, subject: Subject): Promise<'completed' | 'timed-out' | undefined> {
  const transition = transitionOfHook(hook);
  const timedOut = ({ StatusMessage = '' }) => StatusMessage.includes('Heartbeat Timeout');
  const last = (await subject.activities()).find((activity) =>
    transitionOfActivity(activity) === transition && (activity.StatusCode === 'Successful' || timedOut(activity)));
  if (!last) return undefined;
  if (timedOut(last)) return 'timed-out';
  if (Number(last.EndTime) - Number(last.StartTime) < hook.HeartbeatTimeout! * 1000) return 'completed';
  if (transition === 'terminate') return 'timed-out';
  // A launch's activity includes its warm-up, so its length says little. But one that was abandoned does not succeed.
  return hook.DefaultResult === 'ABANDON' ? 'completed' : undefined;
}

function effectOf(hook: LifecycleHook): string {
  const wait = duration(hook.HeartbeatTimeout! * 1000);
  if (transitionOfHook(hook) === 'terminate') return `each instance that leaves waits ${wait} for nothing`;
  return `each new instance waits ${wait}${hook.DefaultResult === 'ABANDON' ? ' and is then terminated' : ' for nothing'}`;
}

async function judge(hook: LifecycleHook, subject: Subject): Promise<Finding | undefined> {
  const { LifecycleHookName: name, NotificationTargetARN: target } = hook;
  const completedBy = metadataOf(hook)?.completedBy;
  if (completedBy === 'instance') {
    return note('hook-completed-by-instance', `The hook ${name} has no steps: each instance has to complete it.`);
  }
  const ofTarget = target && await deafTarget(target, subject);
  if (target && !ofTarget) return undefined;
  const { heard, dispatcher, obstacles } = await subject.eventRules.listenersOf(hook);
  if (heard) return undefined;

  const why = [...(ofTarget ? [ofTarget] : []), ...obstacles.map(({ reason }) => reason)].join('; ')
    || 'it has no notification target, and no EventBridge rule matches its events';
  const problem = `Nothing listens to the hook ${name}: ${why}.`;
  const enable = obstacles.flatMap(({ command }) => command ?? []).slice(0, 1);
  const unheard = (found: typeof fault, effect: string, fix: string) =>
    found('hook-unheard', `${problem} ${effect}`, enable.length > 0 ? 'Enable the rule.' : fix, ...enable);
  if (dispatcher || completedBy === 'steps') {
    return unheard(fault, 'Its steps start late, and only while the sweep still runs.', 'Restore the rule as the stack declares it.');
  }

  const isBroken = Boolean(ofTarget) || obstacles.some((obstacle) => obstacle.isBroken);
  const outcome = await lastOutcome(hook, subject);
  if (outcome === 'completed' && !isBroken) {
    return note('hook-completed-by-instance', `The hook ${name} has no listener. The last instance passed it, so instances seem to complete it themselves.`);
  }
  // Launch hooks are commonly completed from user data, and so are this library's hooks that have no steps.
  const mayNeedNone = !isBroken && (transitionOfHook(hook) === 'launch' || mayBeOurs(hook));
  if (outcome === 'completed' || (outcome === undefined && mayNeedNone)) {
    return unheard(warning, `Unless instances complete it themselves, ${effectOf(hook)}.`, 'If they do not, give it a listener.');
  }
  return unheard(fault, `So ${effectOf(hook)}.`, 'Have a listener, or the instance itself, complete it.');
}

export const checkListeners: Check = async function* (subject) {
  for (const hook of await subject.hooks()) {
    const finding = await judge(hook, subject);
    if (finding) yield finding;
  }
};
