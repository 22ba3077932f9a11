/** When many actions begin together, their runs set out in order, at a rate that the account's limits can bear. */
import { heartbeatTimeout } from '../../../src/core/hook-settings';
import { sendHeartbeat, takeFinding } from '../action-status';
import { isThrottle } from '../errors';
import { jitter, secondsBetween } from '../pace';
import type { OpenRun } from '../ports';
import type { Next, Turn } from '../turn';
import { endRun } from './cleaning-up';

/** A run with one command makes two calls to Auto Scaling, and one to each of three Systems Manager operations. */
const STARTS_PER_SECOND = 2.5;
const STARTS_AT_ONCE = 20;
/** How long a run keeps looking for its place in the queue. */
const LOOK_FOR_MS = 90_000;

/** When the last of these runs may set out. */
function slotOfLast(runs: readonly OpenRun[]): number {
  const gapMs = 1000 / STARTS_PER_SECOND;
  return runs.reduce((slot, { startedAt }) => Math.max(slot, startedAt - STARTS_AT_ONCE * gapMs) + gapMs, 0);
}

/** Nothing if it is too soon to tell. A queue that cannot be read at all holds nobody up. */
async function findSlot({ run, ports }: Turn): Promise<number | undefined> {
  if (run.reclaimAt || !ports.openRuns) return 0;
  const mayLookAgain = ports.now() < run.startedAt + LOOK_FOR_MS;
  try {
    const runs = await ports.openRuns(true);
    const place = runs.findLastIndex(({ instanceId }) => instanceId === run.action.instanceId);
    if (place >= 0) return slotOfLast(runs.slice(0, place + 1));
    // The list is older than this run.
    const earliest = slotOfLast(runs);
    return earliest > ports.now() && mayLookAgain ? undefined : earliest;
  } catch (error) {
    return isThrottle(error) && mayLookAgain ? undefined : 0;
  }
}

export async function queued(turn: Turn): Promise<Next> {
  const { run, plan, ports } = turn;
  run.queuedUntil ??= await findSlot(turn);
  if (run.queuedUntil === undefined) return { phase: 'queued', sleep: 5 + 20 * jitter(run) };
  if (ports.now() >= run.queuedUntil) {
    run.queuedMs ??= run.turns > 1 ? ports.now() - run.startedAt : 0;
    return { phase: 'checking' };
  }

  // A long wait needs heartbeats. Each run sends them at a time of its own.
  const beatEveryMs = heartbeatTimeout(plan.timeout) * 1000 * (0.3 + 0.4 * jitter(run, 0));
  const nextBeatAt = () => (run.checkedAt ?? run.startedAt) + beatEveryMs;
  if (ports.now() >= nextBeatAt()) {
    const finding = await sendHeartbeat(run, ports);
    if (takeFinding(turn, finding) === 'over') return endRun(turn, false);
    if (finding.error) return { phase: 'queued', sleep: 10 + 40 * jitter(run) };
    Object.assign(run, { checkedAt: ports.now(), failures: undefined });
  }
  return { phase: 'queued', sleep: Math.max(0, secondsBetween(ports.now(), Math.min(run.queuedUntil, nextBeatAt()))) };
}
