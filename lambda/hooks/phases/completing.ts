/** The steps are over. The run lasts until the action is: if it ended sooner, the sweep would run the steps again. */
import { heartbeatTimeout, MARGIN } from '../../../src/core/hook-settings';
import { NO_SUCH_ACTION, readActionStatus, sendHeartbeat, takeFinding, type ActionStatus } from '../action-status';
import { isWarningOverdue } from '../deadlines';
import { CHECKS_PER_SECOND, crowdPace, isCheckDue, LONGEST_SLEEP, secondsBetween, slowingPace } from '../pace';
import { isAheadOfAction } from '../run';
import { noteFailure, updateCrowd, type Next, type Turn } from '../turn';
import { dismissFalseWarning } from './checking';
import { endRun } from './cleaning-up';

export async function completing(turn: Turn): Promise<Next> {
  const { run, plan, ports } = turn;
  if (isAheadOfAction(run) && await dismissFalseWarning(turn)) return endRun(turn, false);

  const found = run.token ? 'open' : takeFinding(turn, await readActionStatus(run, ports));
  const status = found === 'open' ? await completeAction(turn) : found;
  if (status === 'completed' || status === 'over') return endRun(turn, status === 'completed');
  if (status === 'notBegun') run.failures = undefined;

  // By then Auto Scaling has applied the default result, since heartbeats stop a margin after the steps do.
  const { at } = run.verdict!;
  if (secondsBetween(at, ports.now()) >= MARGIN + heartbeatTimeout(plan.timeout) + 60) return endRun(turn, false);

  await updateCrowd(turn);
  const isAboutToBegin = isAheadOfAction(run) && !isWarningOverdue(run, ports.now());
  const inCrowd = crowdPace(run, secondsBetween(at, ports.now()), CHECKS_PER_SECOND);
  const alone = isAboutToBegin ? 5 : slowingPace(at, ports.now());
  return { phase: 'completing', sleep: Math.max(alone, Math.min(inCrowd, LONGEST_SLEEP)) };
}

async function completeAction(turn: Turn): Promise<ActionStatus | 'completed'> {
  const { run, plan, ports } = turn;
  const { result, at } = run.verdict!;
  let error: unknown = NO_SUCH_ACTION;
  try {
    if (await ports.complete(run.action, run.token, result)) {
      run.confirmed = true;
      return 'completed';
    }
  } catch (thrown) {
    error = thrown;
  }

  let status: ActionStatus = 'unknown';
  if (error === NO_SUCH_ACTION || isCheckDue(run, plan, ports.now())) {
    // Heartbeats must stop, or an action that cannot be completed would never time out either.
    const look = secondsBetween(at, ports.now()) < MARGIN ? sendHeartbeat : readActionStatus;
    status = takeFinding(turn, await look(run, ports));
    run.checkedAt = ports.now();
  }
  if (status !== 'over') noteFailure(turn, 'Could not complete the action', error);
  return status;
}
