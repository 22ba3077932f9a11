/** A wait in words. */
import { counted, duration, someOf } from '../terminal';
import type { InstanceLeases } from './leases';
import type { HookWait, Wait } from './wait-reader';

export const wayOf = ({ transition }: Pick<Wait, 'transition'>) => (transition === 'terminate' ? 'leave' : 'start');

/** A hook whose steps have ended has let go, if there is another that could be holding the instance. */
export function holdingHooks({ hooks }: Wait): HookWait[] {
  const others = hooks.filter(({ isRunning }) => isRunning !== false);
  return others.length > 0 ? others : hooks;
}

function timeLeftOf({ timeout, timeLeft, heartbeatTimeout }: HookWait, waited = 0): string | undefined {
  if (timeLeft === undefined) return undefined;
  if (timeLeft <= 0) return `its timeout passed ${duration(-timeLeft)} ago`;
  if (timeout !== undefined) return `${duration(timeLeft)} left until its timeout`;
  return waited < heartbeatTimeout
    ? `${duration(heartbeatTimeout - waited)} left, unless a heartbeat extends it`
    : `heartbeats keep it open, for ${duration(timeLeft)} more at the most`;
}

function stepOf({ step, stall, phase, isRunning }: HookWait, leases?: InstanceLeases): string | undefined {
  if (isRunning === false) return 'no steps are running';
  if (phase === 'queued') return 'its steps are queued, and have not begun';
  const place = step ? `step ${step.number} of ${step.of}, ${step.name}` : phase && 'its steps are over';
  if (stall) return `${place}, stalled (${stall})`;
  // The table's names are newer than those in the step's last answer.
  const isRepeated = step?.name === 'awaitLeases' && leases?.count;
  return step?.detail && !isRepeated ? `${place} (${step.detail})` : place;
}

function leasesOf({ count, names }: InstanceLeases): string {
  const unnamed = count > names.length ? ` and ${counted(count - names.length, 'other')}` : '';
  return names.length > 0 ? `${count === 1 ? 'lease' : 'leases'} ${someOf(names, 10)}${unnamed}` : counted(count, 'lease');
}

/** One clause: who waits, for how long, and for what above all. */
export function summarizeWait(wait: Wait): string {
  const { id, waited, leases } = wait;
  const hooks = holdingHooks(wait);
  const first = hooks.find(({ step }) => step) ?? hooks[0];
  const isLeased = leases?.count && !first.stall;
  const parts = [
    `${id} ${waited === undefined ? 'is waiting' : `has waited ${duration(waited)}`} to ${wayOf(wait)}`
    + ` on the hook ${hooks.map(({ name }) => name).join(' or ') || 'that held it'}`,
    isLeased ? `held by ${leasesOf(leases)}` : first && stepOf(first),
    first && timeLeftOf(first, waited),
  ];
  return parts.filter(Boolean).join('; ');
}

/** A line for the instance, and one under it for each hook and for its leases. */
export function describeWait(wait: Wait): string[] {
  const { id, state, waited, hooks, leases } = wait;
  return [
    `${id}: ${state}${waited === undefined ? '' : ` for ${duration(waited)}`}`,
    ...hooks.map((hook) => {
      const timeLeft = holdingHooks(wait).includes(hook) && timeLeftOf(hook, waited);
      return `  hook ${hook.name}: ${[stepOf(hook, leases), timeLeft].filter(Boolean).join('; ') || 'waiting'}`;
    }),
    ...(leases?.count ? [`  held by ${leasesOf(leases)}`] : []),
    ...(leases?.agent === 'lapsed' ? ['  its lease agent has stopped renewing, so its jobs are not known'] : []),
  ];
}

/** What a wait's commands do. */
export function describeRelease({ transition, commands }: Wait): string {
  const effect = transition === 'terminate'
    ? 'let it go now, and end whatever it is doing'
    : 'give it up and have it replaced';
  return `To ${effect}${commands.length > 1 ? ' (a hook that has already let go refuses its command)' : ''}:`;
}
