import type { Transition } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';

type Route = Pick<StepAction, 'origin' | 'destination'>;

/** The lifecycle states in which a hook may be holding an instance, and what each tells of where it is going. */
export const WAIT_STATES: Readonly<Record<Transition, Readonly<Record<string, Route>>>> = {
  launch: {
    'Pending:Wait': { destination: 'AutoScalingGroup' },
    'Warmed:Pending:Wait': { origin: 'EC2', destination: 'WarmPool' },
    // AWS documents `Pending:Wait` for the launch after a root volume replacement, but the sweep tries this too.
    'ReplacingRootVolume:Wait': {},
  },
  terminate: {
    'Terminating:Wait': { origin: 'AutoScalingGroup', destination: 'EC2' },
    'Warmed:Pending:Wait': { origin: 'AutoScalingGroup', destination: 'WarmPool' },
    'Warmed:Terminating:Wait': { origin: 'WarmPool', destination: 'EC2' },
    'ReplacingRootVolume:Wait': {},
  },
};

export function isWaiting(transition: Transition, state: string | undefined): state is string {
  return state !== undefined && state in WAIT_STATES[transition];
}

/** Unless a heartbeat says otherwise, an instance in this state waits on its drain hook, and its launch is over. */
export function isLaunchOver(transition: Transition, state: string | undefined): boolean {
  return transition === 'launch' && state === 'ReplacingRootVolume:Wait';
}

/** No drain lies ahead. Plain `Terminating` is not such a state: it comes first, while load balancers let go. */
export function isPastDrain(state: string | undefined): boolean {
  return state === undefined || /Terminating:(Proceed|Retained)|Terminated|Detached/.test(state);
}
