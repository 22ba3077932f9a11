/**
 * Many actions at once, against the stand-in's rate limits. The tests run a small slice, and the benchmark all of it.
 */
import type { Transition } from '../../src/core/hook-settings';
import type { StepSettings } from '../../src/core/step-settings';
import { beginTransition, type Action } from '../stand-in/lifecycle';
import { rateOf, type Call } from '../stand-in/server';
import { ssm } from '../stand-in/ssm';
import { HOOK_APIS } from './base-fleet';
import { lifecycleEvent } from './events';
import type { MemoryFleet } from './memory';
import { agentOf, COMMAND, fleetWith } from './script';

const LATENCY_MS = 50;
/** Rates are averages over windows this long, since a token bucket allows short bursts. */
const WINDOW_SECONDS = 10;

function crowded(transition: Transition, step: StepSettings, timeout?: number): MemoryFleet {
  const plan = { steps: [step], ...timeout && { timeout } };
  const fleet = fleetWith(transition === 'launch' ? { launch: plan } : { drain: plan });
  Object.assign(fleet.aws, { enforceRates: true, latency: LATENCY_MS });
  fleet.retries = true;
  return fleet;
}

/** Begins the actions evenly over `seconds`. The list fills as they do. A `warm` instance has had a run before. */
function begin(fleet: MemoryFleet, transition: Transition, count: number, seconds: number, warm = false): Action[] {
  const actions: Action[] = [];
  for (let n = 0; n < count; n++) {
    fleet.start(n * seconds / count, () => {
      const [action] = beginTransition(fleet.aws, fleet.aws.account.launch({ market: 'spot' }), transition);
      actions.push(action);
      if (warm) fleet.addExecution(transition, `${action.instance.id}-1`, { token: 'earlier' }, 'SUCCEEDED');
      return fleet.send(lifecycleEvent(action));
    });
  }
  return actions;
}

/** The limit on which these calls press hardest in any one window, and their rate there as a multiple of it. */
function busiest(calls: Call[], from: number, windowSeconds: number): { limit: string; share: number } {
  const shares = new Map<string, number>();
  let worst = { limit: 'none', share: 0 };
  for (const { service, operation, at } of calls) {
    const { perSecond, shared } = rateOf([...HOOK_APIS, ssm].find((api) => api.service === service)!, operation);
    const limit = shared ? service : `${service}:${operation}`;
    const key = `${limit} ${Math.floor((at - from) / 1000 / windowSeconds)}`;
    const share = (shares.get(key) ?? 0) + 1 / windowSeconds / perSecond;
    shares.set(key, share);
    if (share > worst.share) worst = { limit, share };
  }
  return worst;
}

/** `count` actions begin within `seconds`, under the default timeout, and each runs a command of five seconds. */
export async function burst(
  transition: Transition,
  count: number,
  seconds: number,
  { step = COMMAND, warm = false } = {},
) {
  const fleet = crowded(transition, step);
  agentOf(fleet).run = () => ({ seconds: 5 });
  const from = fleet.now;
  const actions = begin(fleet, transition, count, seconds, warm);
  await fleet.run(seconds + 1);
  await fleet.settle();
  const done = fleet.records.filter(({ completed, steps }) => completed && steps[0]?.status === 'done');
  const { calls } = fleet.aws;
  // Every throttled call is made again, so the two rates are the same but for the delay between them.
  const throttled = calls.filter(({ error = '' }) => /Throttl|LimitExceeded/.test(error));
  return {
    /** Actions that did not end with their command's success. */
    lost: count - new Set(done.map(({ instanceId }) => instanceId)).size,
    commands: agentOf(fleet).commands.length,
    minutes: (Math.max(...actions.map(({ endedAt }) => endedAt!)) - from) / 60_000,
    throttled: throttled.length / calls.length,
    calls: busiest(calls, from, WINDOW_SECONDS),
    retries: busiest(throttled, from, WINDOW_SECONDS),
  };
}

/** `count` Spot drains begin within ten minutes, and follow commands that never end. Measures the third hour. */
export async function longDrains(count: number) {
  const fleet = crowded('terminate', COMMAND, 8 * 3600);
  agentOf(fleet).run = () => ({ seconds: Infinity });
  const actions = begin(fleet, 'terminate', count, 600);
  await fleet.run(2 * 3600);
  const from = fleet.now;
  fleet.aws.calls = [];
  await fleet.run(3599);
  return {
    open: actions.filter(({ result }) => !result).length,
    average: busiest(fleet.aws.calls, from, 3600),
    peak: busiest(fleet.aws.calls, from, 300),
  };
}
