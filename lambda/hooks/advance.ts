/** All the logic of a hook's execution. It reaches the world only through ports, so tests and the simulator drive it on a virtual clock. */
import { MARGIN, type HookPlan } from '../../src/core/hook-settings';
import { describeStep } from '../../src/core/step-settings';
import { deadlineOf, isCheckDue, sleepBeforeCompleting, sleepUntil, stepDeadlineOf, surelyOverAt } from './pace';
import { describeError, type Ports } from './ports';
import type { Run } from './run';
import { standing, standingByState } from './standing';
import { callStep, endWithoutCall, isWaking, mayBeGone, type StepEnd } from './step-turn';

/** Seconds to sleep before the next turn, or the end of the run. */
type Next = number | 'completed' | 'over';

const LOOK_AGAIN_MS = 5000;
const RECLAIMED_WITHIN_MS = 60_000;
const GONE_AFTER_MS = 10_000;

/**
 * Takes one turn. Call it again with what it returns, after `waitSeconds`, until `done`.
 *
 * A turn that is lost is taken again from the same state. So a turn calls at most one step, and never both calls a step and completes the action.
 */
export async function advance(before: Run, currentPlan: HookPlan, ports: Ports): Promise<Run> {
  if (before.done) return before;
  const plan = before.plan ?? currentPlan;
  const run: Run = { ...before, plan, turns: before.turns + 1 };
  const next = run.verdict ? await complete(run, plan, ports) : await work(run, plan, ports);
  if (typeof next === 'number') return { ...run, waitSeconds: next };

  // A run that never saw its action open came too late, and that action has its record.
  if (run.confirmed) record(run, next === 'completed', ports);
  return { ...run, done: true, waitSeconds: 0 };
}

async function work(run: Run, plan: HookPlan, ports: Ports): Promise<Next> {
  const sleep = (dueAt = ports.now() + LOOK_AGAIN_MS) => sleepUntil(run, plan, ports.now(), dueAt);

  if (!run.step || run.doubted || run.unlistedSince !== undefined || isCheckDue(run, ports.now())) {
    const found = await standing(run, ports);
    if (found === 'over') return 'over';
    // A step that starts after its action is over could stop an instance that is back in service.
    if (found === 'unknown' && (!run.step || run.doubted) && ports.now() < deadlineOf(run, plan)) return sleep();
    run.checkedAt = ports.now();
    await readInstance(run, ports);
  }
  if (run.instance?.spot && run.action.transition === 'terminate' && !run.reclaimAt) await listenForSpotWarning(run, ports);

  while (!conclude(run, plan, ports)) {
    const now = ports.now();
    const step = plan.steps[run.reports.length];
    const unneeded = endWithoutCall(run, plan, step, now);
    if (unneeded) {
      endStep(run, plan, unneeded, ports);
      continue;
    }
    if (isWaking(run, now) || mayBeGone(run, step)) return sleep();
    if (run.step && now < Math.min(run.step.dueAt, stepDeadlineOf(run, plan))) return sleep(run.step.dueAt);
    const end = await callStep(run, plan, step, ports);
    if (!end) return sleep(run.step!.dueAt);
    endStep(run, plan, end, ports);
    conclude(run, plan, ports);
    return 0;
  }
  return complete(run, plan, ports);
}

async function listenForSpotWarning(run: Run, ports: Ports): Promise<void> {
  const reclaimAt = await ports.reclaimAt(run.action).catch(noting(run, ports, 'Could not look for a Spot warning'));
  // An instance that has outlived a warning is in no hurry.
  if (reclaimAt && reclaimAt > ports.now()) {
    Object.assign(run, { reclaimAt, action: { ...run.action, spotWarning: true }, step: run.step && { ...run.step, dueAt: 0 } });
  }
}

/** EC2 can leave a live instance out of a reply, but lists a terminated one for about an hour. So only one that it never listed can be gone. */
async function readInstance(run: Run, ports: Ports): Promise<void> {
  const found = await ports.instance(run.action).catch(noting(run, ports, 'Could not read the instance'));
  const since = run.unlistedSince ?? ports.now();
  run.unlistedSince = undefined;
  if (found?.state !== 'unknown') run.instance = found ?? run.instance;
  else if (!run.instance && ports.now() < since + GONE_AFTER_MS) run.unlistedSince = since;
  else run.instance ??= found;
}

function noting(run: Run, ports: Ports, what: string): (error: unknown) => undefined {
  return (error) => void ports.note(run.action, `${what}. ${describeError(error)}`);
}

function endStep(run: Run, plan: HookPlan, { status, detail }: StepEnd, ports: Ports): void {
  const step = describeStep(plan.steps[run.reports.length]);
  const seconds = run.step ? Math.round((ports.now() - run.step.startedAt) / 1000) : 0;
  run.reports = [...run.reports, { step, status, detail, seconds }];
  run.step = undefined;
  ports.note(run.action, `${step} ended as ${status}${detail ? `: ${detail}` : ''}`);
}

/** Reaches a verdict if no step is left to run. */
function conclude(run: Run, plan: HookPlan, ports: Ports): boolean {
  const failed = run.reports.some(({ status }) => status === 'failed' || status === 'timedOut');
  if (run.reports.length < plan.steps.length && !(failed && run.action.transition === 'launch')) return false;
  run.verdict = { result: failed ? plan.onFailure : 'CONTINUE', at: ports.now() };
  return true;
}

/** The run lasts until the action is over, however that comes about: if it ended sooner, the sweep would run the steps again. */
async function complete(run: Run, plan: HookPlan, ports: Ports): Promise<Next> {
  const { result, at } = run.verdict!;
  const early = !run.token && !run.waitState;
  // If the warning came to nothing, work may have begun again, and the finished steps must not stand for a later drain.
  if (early && ports.now() >= run.reclaimAt! + RECLAIMED_WITHIN_MS) {
    await readInstance(run, ports);
    if ((run.instance?.state ?? 'running') === 'running') return 'over';
  }

  let found = run.token ? 'open' : await standingByState(run, ports);
  if (found === 'open') {
    const accepted = await ports.complete(run.action, run.token, result).catch(noting(run, ports, 'Could not complete the action'));
    if (accepted) {
      run.confirmed = true;
      return 'completed';
    }
    // Heartbeats must stop, or an action that cannot be completed would never time out either.
    found = await (ports.now() < at + MARGIN * 1000 ? standing : standingByState)(run, ports);
  }
  if (found === 'over' || ports.now() >= surelyOverAt(at, plan)) return 'over';
  return early && ports.now() < run.reclaimAt! + RECLAIMED_WITHIN_MS ? LOOK_AGAIN_MS / 1000 : sleepBeforeCompleting(at, ports.now());
}

function record({ action, verdict, reports, startedAt }: Run, completed: boolean, ports: Ports): void {
  ports.record({
    groupName: action.groupName,
    hookName: action.hookName,
    instanceId: action.instanceId,
    transition: action.transition,
    result: verdict?.result,
    completed,
    seconds: Math.round((ports.now() - startedAt) / 1000),
    timedOut: reports.some(({ status }) => status === 'timedOut'),
    failedSteps: reports.filter(({ status }) => status === 'failed').length,
    spotWarning: action.spotWarning ?? false,
    steps: reports,
  });
}
