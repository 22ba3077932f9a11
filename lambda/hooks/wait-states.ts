import type { Transition } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';

type Route = Pick<StepAction, 'origin' | 'destination'>;

/** The lifecycle states in which a hook may be holding an instance, and what each tells of the instance's way. Two belong to both transitions. */
export const WAIT_STATES: Readonly<Record<Transition, Readonly<Record<string, Route>>>> = {
  launch: {
    'Pending:Wait': { destination: 'AutoScalingGroup' },
    'Warmed:Pending:Wait': { origin: 'EC2', destination: 'WarmPool' },
    // AWS documents `Pending:Wait` for the launch after a root volume replacement. A sweep tries here too, and a heartbeat decides.
    'ReplacingRootVolume:Wait': {},
  },
  terminate: {
    'Terminating:Wait': { origin: 'AutoScalingGroup', destination: 'EC2' },
    'Warmed:Pending:Wait': { origin: 'AutoScalingGroup', destination: 'WarmPool' },
    'Warmed:Terminating:Wait': { origin: 'WarmPool', destination: 'EC2' },
    'ReplacingRootVolume:Wait': {},
  },
};

export const isWaiting = (transition: Transition, state: string | undefined): state is string => state !== undefined && state in WAIT_STATES[transition];

/** Without a heartbeat to say otherwise, an instance in this state waits on its drain hook, and its launch is over. */
export const isLaunchOver = (transition: Transition, state: string | undefined): boolean => transition === 'launch' && state === 'ReplacingRootVolume:Wait';

/** No drain lies ahead of an instance in this state. Plain `Terminating` comes before the hook, while load balancers let go. */
export const isPastDrain = (state: string | undefined): boolean => state === undefined || /Terminating:(Proceed|Retained)|Terminated|Detached/.test(state);
