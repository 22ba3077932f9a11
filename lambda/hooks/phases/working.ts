/** Runs the steps in order, one call a turn. */
import { describeStep, STEP_TRAITS } from '../../../src/core/step-settings';
import { callStep, type StepEnd } from '../call-step';
import { deadlineOf, makesWayAt } from '../deadlines';
import { endByInstanceState, isWaking, mayBeGone } from '../instance-state';
import { isCheckDue, mustCallAt, secondsBetween, sleepFor } from '../pace';
import type { Run } from '../run';
import type { Next, Turn } from '../turn';
import { cancelSteps } from './cleaning-up';

const LOOK_AGAIN = 5;

export async function working(turn: Turn): Promise<Next> {
  const { run, plan, ports } = turn;
  const now = ports.now();
  if (isCheckDue(run, plan, now)) return { phase: 'checking' };
  const sleep = (seconds: number) => sleepFor(run, plan, ports.now(), seconds);
  const untilStepIsDue = (): Next => ({ phase: 'working', sleep: sleep(secondsBetween(ports.now(), run.step!.dueAt)) });

  const traits = STEP_TRAITS[plan.steps[currentIndex(run)].kind];
  const isTooLate = !run.step && now >= deadlineOf(run, plan);
  const endWithoutCall = endByInstanceState(run, traits, now)
    ?? (isTooLate ? { status: 'timedOut', detail: 'No time was left to start it.' } as const : undefined);
  if (endWithoutCall) {
    await endStep(turn, { ...endWithoutCall, unfinished: true });
    return { phase: moveOn(turn) ? 'working' : 'completing' };
  }
  if (isWaking(run, now) || mayBeGone(run, traits)) return { phase: 'checking', sleep: sleep(LOOK_AGAIN) };
  if (run.step && now < Math.min(run.step.dueAt, mustCallAt(run, plan))) return untilStepIsDue();

  const end = await callStep(turn, currentIndex(run));
  if (end) await endStep(turn, end);
  else if (now >= makesWayAt(run, plan)) setStepAside(turn);
  else return untilStepIsDue();
  return { phase: moveOn(turn) ? 'checking' : 'completing', sleep: 0 };
}

const currentIndex = (run: Run) => run.step?.index ?? run.reports.length;

/** Writes the current step's report, in place of the one that it got if it was set aside. */
function report({ run, plan, ports }: Turn, { status, detail }: StepEnd): string {
  const index = currentIndex(run);
  const step = describeStep(plan.steps[index]);
  const seconds = run.step ? Math.round(secondsBetween(run.step.startedAt, ports.now())) : 0;
  run.reports = run.reports.toSpliced(index, 1, { step, status, detail, seconds });
  Object.assign(run, { step: undefined, lastReportAt: ports.now() });
  return step;
}

async function endStep(turn: Turn, end: StepEnd): Promise<void> {
  const { run, ports } = turn;
  const { step } = run;
  ports.note(run.action, `${report(turn, end)} ended as ${end.status}${end.detail ? `: ${end.detail}` : ''}`);
  if (step && end.unfinished) {
    run.toCancel = [...run.toCancel ?? [], step];
    await cancelSteps(turn);
  }
}

/** The later steps get their share of a Spot warning's two minutes, but the work is still waited for afterwards. */
function setStepAside(turn: Turn): void {
  const { run, ports } = turn;
  run.setAside = [...run.setAside ?? [], run.step!];
  const step = report(turn, { status: 'timedOut', detail: run.step!.detail });
  ports.note(run.action, `${step} makes way for the later steps, because of a Spot warning.`);
}

/** False if no step is left to run, in which case the run now has its verdict. */
function moveOn({ run, plan, ports }: Turn): boolean {
  const failed = run.reports.some(({ status }) => status === 'failed' || status === 'timedOut');
  if (run.reports.length < plan.steps.length && !(failed && run.action.transition === 'launch')) return true;
  if (run.setAside?.length) {
    [run.step, ...run.setAside] = run.setAside;
    return true;
  }
  run.verdict = { result: failed ? plan.onFailure : 'CONTINUE', at: ports.now() };
  return false;
}
