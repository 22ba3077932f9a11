/** What the instance's state in EC2 means for a step. */
import type { StepTraits } from '../../src/core/step-settings';
import type { StepEnd } from './call-step';
import type { Run } from './run';

/** EC2 can still call an instance stopped when it is on its way out of a warm pool. */
const WAKE_WITHIN_MS = 120_000;

const isStopped = (state = '') => state === 'stopping' || state === 'stopped';
const isDead = (state = '') => state === 'shutting-down' || state === 'terminated';

export function isWaking({ action: { transition, origin, destination }, instance, startedAt }: Run, now: number) {
  // The sweep knows where an instance is going, but not where it comes from.
  const mayBeWarm = origin === 'WarmPool' || (origin === undefined && destination !== undefined);
  return transition === 'launch' && mayBeWarm && isStopped(instance?.state) && now < startedAt + WAKE_WITHIN_MS;
}

/** The next few reads will tell whether to call the step or skip it. */
export function mayBeGone({ action, unlistedSince }: Run, { needsRunningInstance }: StepTraits): boolean {
  return unlistedSince !== undefined && action.transition === 'terminate' && needsRunningInstance === true;
}

/** How the step ends, if the instance's state leaves no point in calling it. */
export function endByInstanceState(run: Run, traits: StepTraits, now: number): StepEnd | undefined {
  const { transition, destination } = run.action;
  const state = run.instance?.state;
  const detail = `The instance is ${state === 'unknown' ? 'gone' : state}.`;

  if (transition === 'terminate') {
    // EC2 forgets a terminated instance. At launch, by contrast, it may not have heard of a new one yet.
    if (!isStopped(state) && !isDead(state) && state !== 'unknown') return undefined;
    if (run.reclaimAt && run.step) return { status: 'timedOut', detail: `EC2 took the instance: ${run.step.detail}` };
    return traits.needsRunningInstance && { status: 'skipped', detail };
  }
  if (isDead(state)) return { status: 'failed', detail };
  if (destination !== 'WarmPool') {
    return isStopped(state) && !isWaking(run, now) ? { status: 'failed', detail } : undefined;
  }
  if (traits.checksReadiness) {
    return { status: 'skipped', detail: 'Readiness is checked on entry to service, not to the warm pool.' };
  }
  return traits.needsRunningInstance && isStopped(state) ? { status: 'skipped', detail } : undefined;
}
