/** Before each step, and now and then during one: is the action still open, and is the instance still there? */
import { describeStep, STEP_TRAITS } from '../../../src/core/step-settings';
import { sendHeartbeat, takeFinding } from '../action-status';
import { deadlineOf, isWarningOverdue } from '../deadlines';
import { describeError, isThrottle } from '../errors';
import { CHECKS_PER_SECOND, retryPace, sleepFor } from '../pace';
import { isAheadOfAction } from '../run';
import type { Next, Turn } from '../turn';
import { endRun } from './cleaning-up';

const GONE_AFTER_MS = 10_000;

export async function checking(turn: Turn): Promise<Next> {
  const { run, plan, ports } = turn;
  if (await dismissFalseWarning(turn) && isAheadOfAction(run)) return endRun(turn, false);

  const finding = await sendHeartbeat(run, ports);
  if (!finding.error) run.failures = undefined;
  const status = takeFinding(turn, finding);
  if (status === 'over') return endRun(turn, false);

  // A step that starts after its action is over could stop an instance that is back in service.
  if (status === 'unknown' && (!run.step || run.doubted) && ports.now() < deadlineOf(run, plan)) {
    const delay = retryPace(run, run.failures!, finding.error, CHECKS_PER_SECOND);
    if (isThrottle(finding.error)) run.throttledMs = (run.throttledMs ?? 0) + Math.ceil(delay) * 1000;
    return { phase: 'checking', sleep: sleepFor(run, plan, ports.now(), delay) };
  }
  await updateInstance(turn);
  run.checkedAt = ports.now();
  return { phase: 'working' };
}

/**
 * Takes back a Spot warning that has come to nothing, and tells whether it did.
 *
 * A run that is ahead of its action then has to end: the instance may take work again, so what the steps have done
 * must not stand for a later drain.
 */
export async function dismissFalseWarning(turn: Turn): Promise<boolean> {
  const { run, ports } = turn;
  if (!isWarningOverdue(run, ports.now())) return false;
  // An error says nothing of the reclaim. A run that is ahead of its action cannot wait to find out.
  if (!await updateInstance(turn) && !isAheadOfAction(run)) return false;
  if ((run.instance?.state ?? 'running') !== 'running') return false;
  ports.note(run.action, 'The Spot warning has come to nothing.');
  if (isAheadOfAction(run)) reportStoppedWorker(turn);
  Object.assign(run, { reclaimAt: undefined, action: { ...run.action, spotWarning: undefined } });
  return true;
}

/** The instance stays in service and is paid for, though it may take no work. Only a person can mend that. */
function reportStoppedWorker({ run, plan, ports }: Turn): void {
  const begun = plan.steps.slice(0, Math.max(run.reports.length, (run.step?.index ?? -1) + 1));
  const step = begun.find(({ kind }) => STEP_TRAITS[kind].mayStopWorker);
  if (step) ports.stalled?.(run.action, `${describeStep(step)} ran for a Spot warning that came to nothing. Undo it, or terminate the instance.`);
}

/**
 * EC2 can leave a live instance out of a reply, but lists a terminated one for about an hour.
 * So only an instance that it has never listed to this run is taken for gone. False if the read failed.
 */
async function updateInstance({ run, ports }: Turn): Promise<boolean> {
  const unlistedSince = run.unlistedSince ?? ports.now();
  run.unlistedSince = undefined;
  try {
    const found = await ports.instance(run.action);
    if (found.state !== 'unknown') run.instance = { ...run.instance, ...withoutGaps(found) };
    else if (!run.instance && ports.now() < unlistedSince + GONE_AFTER_MS) run.unlistedSince = unlistedSince;
    else run.instance ??= found;
    return true;
  } catch (error) {
    ports.note(run.action, `Could not read the instance. ${describeError(error)}`);
    return false;
  }
}

/** A terminated instance has no address, but a step may still need the one that it had. */
function withoutGaps<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}
