/** Whether anything hears each lifecycle hook. */
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { ListSubscriptionsByTopicCommand, SNSClient } from '@aws-sdk/client-sns';
import { placeOf } from '../aws/arn';
import { ifNotFound } from '../aws/failure';
import { duration } from '../terminal';
import { fault, note, warning, type Check } from './finding';
import { isLaunch, ownHook, transitionOf } from './hooks';
import type { Subject } from './subject';

/** Why nothing hears the hook's notification target; undefined if something may. Who reads a queue cannot be seen. */
async function deafTarget(TopicArn: string, { session, group }: Subject): Promise<string | undefined> {
  const { service, account } = placeOf(TopicArn);
  // CodeDeploy and EKS use targets in accounts of their own.
  if (service !== 'sns' || account !== group.account) return undefined;
  const page = await session.client(SNSClient, 'sns').send(new ListSubscriptionsByTopicCommand({ TopicArn })).catch(ifNotFound);
  if (!page) return `its topic ${TopicArn} does not exist`;
  const confirmed = page.NextToken || page.Subscriptions?.some(({ SubscriptionArn }) => SubscriptionArn?.startsWith('arn:'));
  return confirmed ? undefined : `its topic ${TopicArn} has no confirmed subscription`;
}

/** An instance that completes its own hook leaves one trace: an activity that ends before the hook would time out. */
async function endsEarly(hook: LifecycleHook, subject: Subject): Promise<boolean> {
  const activities = await subject.activities().catch(() => []);
  const last = activities.find((activity) => activity.StatusCode === 'Successful' && transitionOf(activity) === hook.LifecycleTransition);
  return last !== undefined && Number(last.EndTime) - Number(last.StartTime) < hook.HeartbeatTimeout! * 1000;
}

export const checkListeners: Check = async function* (subject) {
  for (const hook of await subject.hooks()) {
    const { LifecycleHookName: name, NotificationTargetARN: target, HeartbeatTimeout, DefaultResult } = hook;
    const own = ownHook(hook);
    if (own?.completedBy === 'instance') {
      yield note('hook-completed-by-instance', `The hook ${name} has no steps: each instance has to complete it.`);
      continue;
    }
    const ofTarget = target && await deafTarget(target, subject);
    if (target && !ofTarget) continue;
    const { heard, obstacles } = await subject.rules.hearing(hook);
    if (heard) continue;

    const reasons = [...(ofTarget ? [ofTarget] : []), ...obstacles.map(({ reason }) => reason)];
    const wait = duration(HeartbeatTimeout! * 1000);
    const effect = !isLaunch(hook)
      ? `Each instance that leaves waits ${wait} for nothing.`
      : `Each new instance waits ${wait}${DefaultResult === 'ABANDON' ? ' and is then terminated' : ' for nothing'}.`;
    const why = reasons.join('; ') || 'it has no notification target, and no EventBridge rule matches its events';
    if (reasons.length === 0 && !own && await endsEarly(hook, subject)) {
      const problem = `Nothing listens to the hook ${name}: ${why}. The last instance passed before its timeout, so instances may be completing it themselves.`;
      yield warning('hook-unheard', problem, 'If they are not, give it a listener or delete it.');
    } else {
      const [consequence, fix] = own?.completedBy === 'steps'
        ? ['Its steps start late, and only while the sweep still runs.', 'Restore the rule as the stack declares it.']
        : [effect, 'Give it a listener that completes it, or delete it.'];
      const enable = obstacles.find(({ command }) => command)?.command;
      yield fault('hook-unheard', `Nothing listens to the hook ${name}: ${why}. ${consequence}`, enable ? 'Enable the rule.' : fix, enable);
    }
  }
};
