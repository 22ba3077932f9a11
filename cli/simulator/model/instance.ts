import type { Candidate } from '../../../src/core/request';
import type { Member } from '../../../src/core/situation';
import type { Tags } from '../../../src/core/tags';
import type { LeaseAgent } from './lease-agent';

/** A launch configuration, or one version of a launch template. */
export interface LaunchSource {
  /** Which template; undefined for a launch configuration. */
  readonly template?: number;
  /** Higher is newer, across all of a group's sources. */
  readonly revision: number;
}

/** One attempt at a job. */
export interface Run {
  readonly job: number;
  readonly startedAt: number;
}

/** An instance's load from `since` until the next entry. */
export interface Load {
  readonly since: number;
  readonly cpu: number;
  readonly jobs: number;
}

export interface Instance extends Member, Candidate {
  readonly weight: number;
  readonly launchedAt: number;
  readonly source: LaunchSource;
  readonly tags: Tags;
  /** Settles a tie that Auto Scaling settles at random. */
  readonly luck: number;
  /** Protected from scale-in by its owner, busy or not. */
  readonly pinned: boolean;
  state: 'Pending' | 'InService' | 'Terminating:Wait' | 'Terminating' | 'Terminated';
  protectedFromScaleIn: boolean;
  /** A `refusing` worker still accepts a job, but cannot run it. A `stopped` one accepts none. */
  worker: 'working' | 'refusing' | 'stopped';
  /** From the moment that it is in service. */
  agent?: LeaseAgent;
  readonly runs: Set<Run>;
  /** The sum of its jobs' CPU in thousandths of a percent, which as whole numbers leave no rounding behind. */
  cpuInUse: number;
  /** Oldest first, and not much further back than a signal can look. Never empty. */
  readonly loads: Load[];
}

export const weightOf = (instances: ReadonlyArray<{ weight: number }>) =>
  instances.reduce((sum, { weight }) => sum + weight, 0);
