/**
 * Is a run's lifecycle action still open? No call answers that, so it is inferred from heartbeats and from the
 * instance's lifecycle state. Only `takeFinding` changes the run.
 */
import type { Ports } from './ports';
import type { Run } from './run';
import { noteFailure, type Turn } from './turn';
import { isLaunchOver, isPastDrain, isWaiting } from './wait-states';

/** `notBegun`: a Spot warning came first. */
export type ActionStatus = 'open' | 'notBegun' | 'over' | 'unknown';

export interface Finding {
  /** `superseded`: the hook holds the instance, but refuses the run's token. That suggests a later action. */
  readonly status: ActionStatus | 'superseded';
  /** The state in which the action was found, by a run that was ahead of it. */
  readonly waitState?: string;
  /** What went wrong, even if the status could be told another way. */
  readonly error?: unknown;
}

/** How long a new run insists on a heartbeat. The lifecycle state alone does not say whose hook is waiting. */
const CONFIRM_WITHIN_MS = 60_000;
export const NO_SUCH_ACTION = 'Auto Scaling knows of no such action, but the instance still waits.';

function findingFrom(state: string | undefined, { action, token, waitState }: Run): Finding {
  if (waitState) return { status: state === waitState ? 'open' : 'over' };
  const waiting = isWaiting(action.transition, state) && !isLaunchOver(action.transition, state);
  if (token) {
    // A launch into the warm pool can be followed at once by a launch out of it.
    const isSameWay = (action.destination === 'WarmPool') === (state === 'Warmed:Pending:Wait');
    return { status: waiting && isSameWay ? 'open' : 'over' };
  }
  if (waiting) return { status: 'open', waitState: state };
  return { status: isPastDrain(state) ? 'over' : 'notBegun' };
}

/** By the lifecycle state alone. */
export function readActionStatus(run: Run, ports: Ports): Promise<Finding> {
  return ports.lifecycleState(run.action)
    .then((state) => findingFrom(state, run), (error): Finding => ({ status: 'unknown', error }));
}

/** Sends a heartbeat, if there is an action to send one for, and tells what that showed. */
export async function sendHeartbeat(run: Run, ports: Ports): Promise<Finding> {
  const { action, token, confirmed, doubted, startedAt, queuedMs = 0 } = run;
  // Without a token, a heartbeat would as readily reach the instance's next action. So the state is read first.
  const readFirst = token ? undefined : await readActionStatus(run, ports);
  if (readFirst && readFirst.status !== 'open') return readFirst;
  const byState = async () => readFirst ?? readActionStatus(run, ports);

  try {
    if (await ports.heartbeat(action, token)) return { ...readFirst, status: 'open' };
    if (!confirmed) return { status: 'over' };
    // Auto Scaling has been seen to deny an action while its instance still waited.
    const found = await byState();
    if (found.status !== 'open') return found;
    const superseded = token && await ports.heartbeat(action, undefined) && !await ports.heartbeat(action, token);
    return { ...found, status: superseded ? 'superseded' : 'open', error: NO_SUCH_ACTION };
  } catch (error) {
    const isNew = !confirmed && ports.now() < startedAt + queuedMs + CONFIRM_WITHIN_MS;
    return { ...doubted || isNew ? { status: 'unknown' } : await byState(), error };
  }
}

/** Brings the run up to date with a finding. One refusal of its token can be a glitch, so it takes two to end it. */
export function takeFinding(turn: Turn, { status, waitState, error }: Finding): ActionStatus {
  const { run } = turn;
  if (error) noteFailure(turn, 'Could not keep the action open', error);
  run.waitState ??= waitState;
  if (status === 'superseded') {
    const wasDoubted = run.doubted;
    run.doubted = true;
    return wasDoubted ? 'over' : 'unknown';
  }
  if (status === 'open' || status === 'notBegun') Object.assign(run, { confirmed: true, doubted: undefined });
  return status;
}
