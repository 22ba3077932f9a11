/**
 * One turn of a run. The logic reaches the world only through ports, so tests and the simulator can drive it.
 *
 *                    action is open
 *   queued --> checking --------> working ---------> completing
 *      |        |    ^               |    steps over      |
 *      |        |    +---------------+                    | completed,
 *      |        |    next step, or a check is due         | or action is over
 *      |        | action is over                          v
 *      +--------+----------------------------------> cleaningUp --> ended
 *
 * A turn that is lost is taken again from the same state. So a turn calls at most one step, and never both calls a
 * step and completes the action.
 */
import type { HookPlan } from '../../src/core/hook-settings';
import { checking } from './phases/checking';
import { cleaningUp } from './phases/cleaning-up';
import { completing } from './phases/completing';
import { queued } from './phases/queued';
import { working } from './phases/working';
import type { Ports } from './ports';
import { upgradeRun, type Run } from './run';
import { stallOf } from './stall';
import type { Next, Turn } from './turn';

const PHASES = { queued, checking, working, completing, cleaningUp };

/** Takes one turn, which uses up `stored`. Call it again with what it returns, after `waitSeconds`, until `done`. */
export async function advance(stored: Run, deployedPlan: HookPlan, ports: Ports): Promise<Run> {
  const run = upgradeRun(stored);
  const plan = run.plan ??= deployedPlan;
  run.turns++;
  const turn: Turn = { run, plan, deployedPlan, ports };

  let next: Next = { phase: run.phase };
  while (next.phase !== 'ended' && next.sleep === undefined) next = await PHASES[next.phase](turn);

  run.phase = next.phase;
  run.done = next.phase === 'ended';
  run.waitSeconds = Math.ceil(next.sleep ?? 0);
  const stall = run.done ? undefined : stallOf(run, plan, ports.now());
  if (stall) ports.stalled?.(run.action, stall);
  return run;
}
