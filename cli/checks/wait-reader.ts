/** The instances that wait on a lifecycle hook, and what each of them waits for. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { LifecycleHook } from '@aws-sdk/client-auto-scaling';
import pMap from 'p-map';
import { describeWarmPool } from '../../lambda/aws/auto-scaling';
import { stepDeadlineOf } from '../../lambda/hooks/deadlines';
import { executionsOf } from '../../lambda/hooks/executions';
import type { Phase, Run } from '../../lambda/hooks/run';
import { stallOf } from '../../lambda/hooks/stall';
import type { TableSettings } from '../../lambda/leases/table';
import type { Transition } from '../../src/core/hook-settings';
import { all } from '../../src/core/promises';
import { describeStep } from '../../src/core/step-settings';
import { isCliError } from '../errors';
import { duration } from '../terminal';
import type { Dispatcher } from './event-rules';
import { instanceOf, mayBeOurs, metadataOf, transitionOfActivity, transitionOfHook } from './hooks';
import { readLeases, type InstanceLeases } from './leases';
import type { Subject } from './subject';

/** Whose steps and leases to read. Default: those of the instances that have waited longest. */
export interface Focus {
  readonly all?: boolean;
  readonly instanceId?: string;
}

/** A hook that may be holding an instance. No API tells which of several does. Times are in milliseconds. */
export interface HookWait {
  readonly name: string;
  /** The timeout of one of this library's hooks. */
  timeout?: number;
  /** Of any other hook: how long it waits for a heartbeat, and how long heartbeats can keep it waiting. */
  readonly heartbeatTimeout: number;
  readonly globalTimeout: number;
  /** Until the hook gives up. Negative if that is overdue, and absent if the start of the wait is not known. */
  timeLeft?: number;
  /** Of a hook with steps: whether they are running for this instance, and where its functions log. */
  isRunning?: boolean;
  logGroup?: string;
  phase?: Phase;
  step?: { name: string; number: number; of: number; detail?: string };
  /** Why the steps have stopped making progress. */
  stall?: string;
}

export interface Wait {
  readonly id: string;
  readonly state: string;
  readonly transition: Transition;
  /** Milliseconds since its scaling activity began. */
  readonly waited?: number;
  readonly hooks: HookWait[];
  leases?: InstanceLeases;
  /** Together they end the wait, whatever the instance is doing. */
  readonly commands: string[];
}

export interface Waits {
  /** The group's members and its warm pool. */
  readonly members: ReadonlyArray<{ readonly id: string; readonly state: string }>;
  /** The longest first. */
  readonly waits: readonly Wait[];
  /** What could not be read of their steps and leases. The rest still holds. */
  readonly failure?: Error;
}

/** Each costs a call to Step Functions. */
export const DETAILED_WAITS = 10;
/** GetExecutionHistory allows a burst of 400 calls and then 20 a second. This takes half of the burst and then 16. */
const HISTORY = { concurrency: DETAILED_WAITS, burst: 200, pauseMs: 625 };
/** Three times as long as a run sleeps. */
const LONGEST_PAUSE_MS = 15 * 60_000;

async function membersOf({ group, session }: Subject): Promise<Waits['members']> {
  const { Instances = [], WarmPoolConfiguration } = group.described;
  const warm = WarmPoolConfiguration ? await describeWarmPool(session.send, group.name) : [];
  return [...Instances.map(({ InstanceId, LifecycleState }) => ({ id: InstanceId!, state: LifecycleState! })), ...warm];
}

function hookWait(hook: LifecycleHook, waited: number | undefined): HookWait {
  const metadata = metadataOf(hook);
  const [heartbeatTimeout, globalTimeout] = [hook.HeartbeatTimeout! * 1000, hook.GlobalTimeout! * 1000];
  const timeout = metadata && metadata.timeout * 1000;
  const timeLeft = waited === undefined ? undefined : (timeout ?? globalTimeout) - waited;
  return { name: hook.LifecycleHookName!, timeout, heartbeatTimeout, globalTimeout, timeLeft };
}

/** A function that fails on every call stores nothing, so its failure shows only in the age of the last state. */
function overdueTurn({ step }: Run, now: number): string | undefined {
  const overdue = step?.dueAt ? now - step.dueAt : 0;
  return overdue > LONGEST_PAUSE_MS ? `the hook's function is ${duration(overdue)} late in calling the step` : undefined;
}

function progressOf(run: Run, now: number): Partial<HookWait> {
  const { plan, phase, reports, step, verdict, queuedUntil = 0 } = run;
  // Time in the queue does not count towards the timeout.
  if (phase === 'queued' && queuedUntil > now) return { phase, timeLeft: undefined };
  if (!plan) return { phase };
  const index = step?.index ?? reports.length;
  const current = verdict || phase === 'queued' ? undefined : plan.steps[index];
  return {
    phase,
    step: current && { name: describeStep(current), number: index + 1, of: plan.steps.length, detail: step?.detail },
    stall: stallOf(run, plan, now) ?? overdueTurn(run, now),
    timeLeft: stepDeadlineOf(run, plan) - now,
  };
}

/** Adds what one hook's executions tell to `waits`, which are all of its transition. Returns its lease table. */
async function addSteps(
  dispatcher: Dispatcher,
  waits: readonly Wait[],
  detailed: readonly Wait[],
  { session, now }: Subject,
): Promise<TableSettings | undefined> {
  const onHook = ({ hooks }: Wait) => hooks.find(({ name }) => name === dispatcher.hookName)!;
  const executions = executionsOf(session.send, dispatcher.stateMachineArn);
  // They come oldest first, so an instance that was reused gets its newest.
  const names = new Map((await executions.running()).map(({ instanceId, name }) => [instanceId, name]));
  const { logGroup } = dispatcher;
  for (const wait of waits) Object.assign(onHook(wait), { isRunning: names.has(wait.id), logGroup });

  const inspected = detailed.filter(({ id }) => names.has(id));
  const runs = await pMap(inspected, async ({ id }, n) => {
    if (n >= HISTORY.burst) await sleep(HISTORY.pauseMs);
    return (await executions.latestState(names.get(id)!)).run;
  }, { concurrency: HISTORY.concurrency });

  const progress = new Map(runs.map((run, n) => [inspected[n], progressOf(run, now)]));
  const plan = runs.find((run) => run.plan)?.plan;
  let leastLeft = -Infinity;
  for (const wait of waits) {
    const hook = onHook(wait);
    // A hook that has the user's own metadata tells its timeout only here.
    hook.timeout ??= plan && plan.timeout * 1000;
    if (hook.timeout !== undefined && wait.waited !== undefined) {
      // Queueing and throttling extend a run's time. One that was not read has no less left than an older one has.
      const least = hook.isRunning && !progress.has(wait) ? leastLeft : -Infinity;
      hook.timeLeft = Math.max(hook.timeout - wait.waited, least);
    }
    Object.assign(hook, progress.get(wait));
    if (progress.has(wait)) leastLeft = hook.timeLeft ?? hook.timeout ?? leastLeft;
  }
  return plan?.steps.find((step) => step.kind === 'awaitLeases');
}

async function addDetails(hook: LifecycleHook, every: readonly Wait[], focus: Focus, subject: Subject): Promise<void> {
  const waits = every.filter(({ transition }) => transition === transitionOfHook(hook));
  const hasSteps = mayBeOurs(hook) && (metadataOf(hook)?.completedBy ?? 'steps') === 'steps';
  const dispatcher = waits.length > 0 && hasSteps && (await subject.eventRules.listenersOf(hook)).dispatcher;
  if (!dispatcher) return;

  const detailed = focus.instanceId
    ? waits.filter(({ id }) => id === focus.instanceId)
    : waits.slice(0, focus.all ? undefined : DETAILED_WAITS);
  const addLeases = async (table: TableSettings | undefined) => {
    const leases = table && await readLeases(table, detailed.map(({ id }) => id), subject);
    for (const wait of detailed) wait.leases ??= leases?.get(wait.id);
  };
  // A dispatcher from a release that had a separate keeper does not name the table, but the hook's steps do.
  const steps = addSteps(dispatcher, waits, detailed, subject);
  await all([steps, dispatcher.leases ? addLeases(dispatcher.leases) : steps.then(addLeases)]);
}

export async function readWaits(subject: Subject, focus: Focus): Promise<Waits> {
  const members = await membersOf(subject);
  const waiting = members.filter(({ state }) => state.endsWith(':Wait'));
  if (waiting.length === 0) return { members, waits: [] };

  subject.eventRules.readAhead();
  const [hooks, activities] = await Promise.all([subject.hooks(), subject.activities()]);
  const open = new Map(activities.filter(({ EndTime }) => !EndTime).reverse().map((one) => [instanceOf(one), one]));
  const waits = waiting.map(({ id, state }): Wait => {
    const activity = open.get(id);
    // `Warmed:Pending:Wait` is both a launch into the warm pool and a drain back to it.
    const isLeaving = state.includes('Terminating') || (activity && transitionOfActivity(activity) === 'terminate');
    const transition = isLeaving ? 'terminate' : 'launch';
    const waited = activity && Math.max(0, subject.now - Number(activity.StartTime));
    const theirs = hooks.filter((hook) => transitionOfHook(hook) === transition).map((hook) => hookWait(hook, waited));
    const complete = (result: string) => ({ name }: HookWait) => subject.groupCommand(
      'complete-lifecycle-action',
      ...['--lifecycle-hook-name', name, '--instance-id', id, '--lifecycle-action-result', result],
    );
    // An instance that never became ready must not enter service.
    const commands = theirs.map(complete(transition === 'terminate' ? 'CONTINUE' : 'ABANDON'));
    return { id, state, transition, waited, hooks: theirs, commands };
  }).sort((a, b) => (b.waited ?? -1) - (a.waited ?? -1));

  let failure: Error | undefined;
  await Promise.all(hooks.map((hook) => addDetails(hook, waits, focus, subject).catch((error) => {
    if (!isCliError(error)) throw error;
    failure ??= error;
  })));
  return { members, waits, failure };
}
