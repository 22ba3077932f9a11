/** Is a run's lifecycle action still open? No call answers that, so it is inferred from heartbeats and the instance's state. */
import { describeError, type Ports } from './ports';
import type { Run } from './run';
import { isLaunchOver, isPastDrain, isWaiting } from './wait-states';

/** `expected`: a Spot warning came first, and the action has yet to begin. */
export type Standing = 'open' | 'expected' | 'over' | 'unknown';

/** How long a new run insists on a heartbeat before it trusts the lifecycle state, which does not say whose hook is waiting. */
const CONFIRM_WITHIN_MS = 60_000;

/** By the lifecycle state alone. */
export async function standingByState(run: Run, ports: Ports): Promise<Standing> {
  let state;
  try {
    state = await ports.lifecycleState(run.action);
  } catch (error) {
    ports.note(run.action, `Could not read the lifecycle state. ${describeError(error)}`);
    return 'unknown';
  }
  if (run.waitState) return state === run.waitState ? 'open' : 'over';
  const waiting = isWaiting(run.action.transition, state) && !isLaunchOver(run.action.transition, state);
  // A launch into the warm pool can be followed at once by a launch out of it.
  if (run.token) return waiting && (run.action.destination === 'WarmPool') === (state === 'Warmed:Pending:Wait') ? 'open' : 'over';
  if (!waiting) return isPastDrain(state) ? 'over' : 'expected';
  run.waitState = state;
  return 'open';
}

/** Sends a heartbeat too, if there is an action to send one for. */
export async function standing(run: Run, ports: Ports): Promise<Standing> {
  const { action, token } = run;
  // Without a token, a heartbeat would as readily reach the instance's next action.
  const seen = token ? undefined : await standingByState(run, ports);
  if (seen === 'expected') run.confirmed = true;
  if (seen && seen !== 'open') return seen;

  try {
    if (await ports.heartbeat(action, token)) {
      Object.assign(run, { confirmed: true, doubted: undefined });
      return 'open';
    }
    if (!run.confirmed) return 'over';
    // Auto Scaling has been seen to deny an action while its instance still waited.
    const byState = seen ?? await standingByState(run, ports);
    return token && byState === 'open' ? await standingOfToken(run, ports) : byState;
  } catch (error) {
    ports.note(action, `A heartbeat failed. ${describeError(error)}`);
    if (run.doubted || (!run.confirmed && ports.now() < run.startedAt + CONFIRM_WITHIN_MS)) return 'unknown';
    const byState = seen ?? await standingByState(run, ports);
    if (byState === 'open') run.confirmed = true;
    return byState;
  }
}

/** If the hook holds the instance but not by our token, it is on a later pass. One denial can be a glitch, so that must be seen twice. */
async function standingOfToken(run: Run, ports: Ports): Promise<Standing> {
  const replaced = await ports.heartbeat(run.action, undefined) && !await ports.heartbeat(run.action, run.token);
  if (replaced && run.doubted) return 'over';
  run.doubted = replaced || undefined;
  return replaced ? 'unknown' : 'open';
}
