/** What the model runs: a scenario file with its jobs made and its rules turned into the handlers' own settings. */
import type { PolicySettings } from '../../../src/core/policy-settings';
import type { StepSettings } from '../../../src/core/step-settings';
import type { ScenarioFile } from '../scenario/schema';
import type { PredefinedPolicy } from './predefined-policies';

/** In order of arrival. `cpu` is a percentage of one job slot. */
export interface Jobs {
  readonly arrival: Float64Array;
  readonly duration: Float64Array;
  readonly cpu: Float64Array;
}

/** The quantities that the model knows for an instance, beside its age and tags. */
export type Quantity = 'cpu' | 'jobs';

export interface DrainSettings {
  /** In seconds. */
  readonly timeout: number;
  readonly steps: readonly StepSettings[];
  /** For each step, how long it takes if it is a command or a function, which the model cannot run. */
  readonly stepTimes: readonly number[];
  /** How long the stop command of `WorkLeases` takes to stop the worker. Absent if there is no such command. */
  readonly stopTime?: number;
}

/** One of the set-ups that are compared. */
export interface Contender {
  readonly name: string;
  /** With a function, these follow it. */
  readonly terminationPolicies: readonly PredefinedPolicy[];
  /** Workers switch scale-in protection on for as long as they have a job. */
  readonly protectWhileBusy: boolean;
  /** Absent if there is no policy function. */
  readonly rules?: PolicySettings;
  readonly drain?: DrainSettings;
  /** What the user's own metrics, HTTP answers and functions measure, by the signal's name. */
  readonly standsFor: ReadonlyMap<string, Quantity>;
  /** What the user should know of how it is modelled. */
  readonly notes: readonly string[];
}

export interface Scenario extends Omit<ScenarioFile, 'policies'> {
  readonly start: number;
  readonly arrivals: Jobs;
  readonly contenders: readonly Contender[];
  readonly notes: readonly string[];
}
