/** The action is over. What its steps left under way is cancelled, or it could hit an instance that serves again. */
import { contextOf } from '../call-step';
import { secondsBetween, slowingPace } from '../pace';
import type { StepProgress } from '../run';
import { noteFailure, type Next, type Turn } from '../turn';

/** Long enough for a failure to be reported as a stall. */
const TRY_FOR_MS = 600_000;

/** The way into this phase, from any other. */
export function endRun(turn: Turn, completed: boolean): Next {
  const { run } = turn;
  // A run that never saw its action open came too late, and that action has its record.
  if (run.confirmed) record(turn, completed);
  const toCancel = [...run.toCancel ?? [], ...run.setAside ?? [], ...run.step ? [run.step] : []];
  Object.assign(run, { toCancel, step: undefined, setAside: undefined, failures: undefined });
  return { phase: 'cleaningUp' };
}

export async function cleaningUp(turn: Turn): Promise<Next> {
  const { run, ports } = turn;
  await cancelSteps(turn);
  const since = run.failures?.failingSince ?? ports.now();
  if (!run.toCancel?.length || ports.now() >= since + TRY_FOR_MS) return { phase: 'ended' };
  return { phase: 'cleaningUp', sleep: slowingPace(since, ports.now()) };
}

/** Tries each of `run.toCancel` once, and leaves those that failed. */
export async function cancelSteps(turn: Turn): Promise<void> {
  const { run, plan, ports } = turn;
  const left: StepProgress[] = [];
  for (const step of run.toCancel ?? []) {
    await ports.cancelStep?.(plan.steps[step.index], step.state, contextOf(turn, step)).catch((error) => {
      noteFailure(turn, 'Could not cancel a step', error);
      left.push(step);
    });
  }
  run.toCancel = left;
}

function record({ run, ports }: Turn, completed: boolean): void {
  const { action: { groupName, hookName, instanceId, transition, spotWarning = false }, reports } = run;
  const wasReclaimedAtWork = run.step !== undefined && ports.now() >= (run.reclaimAt ?? Infinity);
  ports.record({
    groupName,
    hookName,
    instanceId,
    transition,
    result: run.verdict?.result,
    completed,
    seconds: Math.round(secondsBetween(run.startedAt, ports.now())),
    timedOut: wasReclaimedAtWork || reports.some(({ status }) => status === 'timedOut'),
    failedSteps: reports.filter(({ status }) => status === 'failed').length,
    spotWarning,
    steps: reports,
  });
}
