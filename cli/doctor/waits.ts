/** Instances that wait on a lifecycle hook, or that one left behind. */
import { paginateDescribeWarmPool, type Instance, type LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { counted, duration } from '../terminal';
import { unclaimed } from './executions';
import { fault, note, warning, type Check, type Finding } from './finding';
import { instanceOf, LAUNCH, ownHook, TERMINATE, transitionOf } from './hooks';
import type { Subject } from './subject';

const MINUTE = 60_000;
/** An activity starts before its hook does: with booting, or with leaving the load balancer. */
const SLACK = 10 * MINUTE;

async function membersOf({ group, session }: Subject): Promise<Instance[]> {
  const pages = [group.described.Instances ?? []];
  if (group.described.WarmPoolConfiguration) {
    for await (const page of paginateDescribeWarmPool({ client: session.autoScaling }, { AutoScalingGroupName: group.name })) pages.push(page.Instances ?? []);
  }
  return pages.flat();
}

/** After how many milliseconds a wait on this hook is worth a look, and after how many it is stuck. */
function limitsOf(hook: LifecycleHook): { long: number; stuck: number } {
  const own = ownHook(hook);
  if (own) return { long: own.timeout * 1000 + SLACK, stuck: own.timeout * 1000 + SLACK };
  // Only heartbeats keep an action open past its timeout. They may mean work, but nothing tells how much to expect.
  const heartbeat = hook.HeartbeatTimeout! * 1000;
  return { long: Math.min(heartbeat + SLACK, 30 * MINUTE), stuck: Math.max(heartbeat + SLACK, 60 * MINUTE) };
}

function* judge(waits: Array<{ id: string; waited: number }>, hooks: readonly LifecycleHook[], way: string, subject: Subject): Iterable<Finding> {
  const [long, stuck] = (['long', 'stuck'] as const).map((limit) => Math.max(SLACK, ...hooks.map((hook) => limitsOf(hook)[limit])));
  // No API tells on which of several hooks an instance waits.
  const names = hooks.map(({ LifecycleHookName }) => LifecycleHookName!);
  const levels = [[fault, 'stuck-waiting', stuck, Infinity], [warning, 'long-wait', long, stuck], [note, 'waiting', -Infinity, long]] as const;
  for (const [found, code, from, to] of levels) {
    const these = waits.filter(({ waited }) => waited > from && waited <= to).sort((a, b) => b.waited - a.waited);
    if (these.length === 0) continue;
    const [{ id, waited }] = these;
    const time = waited < 0 ? '' : `, ${these.length > 1 ? 'the longest ' : ''}for ${duration(waited)}`;
    const problem = `${counted(these.length, 'instance is', 'instances are')} ${found === fault ? 'stuck ' : ''}waiting to ${way} on ${names.join(' or ') || 'a hook'}${time}.`;
    // An instance that never became ready must not enter service.
    const [result, effect] = way === 'leave' ? ['CONTINUE', 'let one go, whatever it is doing'] : ['ABANDON', 'give one up and have it replaced'];
    const action = ['--lifecycle-hook-name', names[0] ?? 'HOOK', '--instance-id', id, '--lifecycle-action-result', result];
    const command = subject.groupCommand('complete-lifecycle-action', ...action);
    const fix = `Find out what the hook's listener waits for. To ${effect}:`;
    yield { ...(found === note ? note(code, problem) : found(code, problem, fix, command)), instances: these.map((wait) => wait.id) };
  }
}

export const checkWaits: Check = async function* (subject) {
  const members = await membersOf(subject);
  const inState = (suffix: string) => members.filter(({ LifecycleState }) => LifecycleState?.endsWith(suffix));

  const retained = inState(':Retained').map(({ InstanceId }) => InstanceId!);
  if (retained.length > 0) {
    const problem = `${counted(retained.length, 'instance was', 'instances were')} retained after an abandoned drain: billed, uncounted, and waiting for a person.`;
    const command = subject.session.command(
      'aws',
      'autoscaling',
      'terminate-instance-in-auto-scaling-group',
      '--instance-id',
      retained[0],
      '--no-should-decrement-desired-capacity',
    );
    yield { ...fault('retained', problem, 'Save what you need from each, then terminate it.', command), instances: retained };
  }

  const waiting = inState(':Wait');
  if (waiting.length === 0) return;
  const [hooks, activities] = await Promise.all([subject.hooks(), subject.activities()]);
  const open = new Map(activities.filter(({ EndTime }) => !EndTime).reverse().map((activity) => [instanceOf(activity), activity]));
  const waits = waiting.map(({ InstanceId: id, LifecycleState }) => {
    const activity = open.get(id);
    // `Warmed:Pending:Wait` is both a launch into the warm pool and a drain back to it.
    const leaving = LifecycleState!.includes('Terminating') || (activity && transitionOf(activity) === TERMINATE);
    return { id: id!, transition: leaving ? TERMINATE : LAUNCH, waited: activity ? Math.max(0, subject.now - Number(activity.StartTime)) : -1 };
  });
  for (const [transition, way] of [[TERMINATE, 'leave'], [LAUNCH, 'start']]) {
    const these = waits.filter((wait) => wait.transition === transition);
    const theirHooks = hooks.filter((hook) => hook.LifecycleTransition === transition);
    yield* judge(these, theirHooks, way, subject);
    yield* unclaimed(these.filter(({ waited }) => waited > SLACK).map(({ id }) => id), theirHooks, subject);
  }
};
