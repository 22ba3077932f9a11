import type { PolicySettings } from './policy-settings';
import type { Request } from './request';
import type { Fact } from './signal-settings';

/** Facts by instance id, one map for each of the settings' signals. An id that is absent was not examined. */
export type Facts = ReadonlyArray<ReadonlyMap<string, Fact>>;

export interface Member {
  readonly id: string;
  readonly zone: string;
  readonly type: string;
  /** Auto Scaling's lifecycle state. */
  readonly state: string;
  readonly healthy: boolean;
  readonly protectedFromScaleIn: boolean;
  readonly weight?: number;
}

/** Everything that a decision depends on. */
export interface Situation {
  readonly settings: PolicySettings;
  readonly request: Request;
  readonly facts: Facts;
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** The group's members, and those draining into its warm pool. Absent if the group was not, or could not be, read. */
  readonly members?: readonly Member[];
  /** The `spot` signal of members that were not offered: the group does not tell their purchase option. */
  readonly spot?: ReadonlyMap<string, Fact>;
  /** Instances that a recent call found protected. Until read again they count as protected. */
  readonly heldBefore?: { has(id: string): boolean };
  /** One call cannot read every instance. `heldBefore` then settles whether an avoided instance is the last one. */
  readonly readsInTurns?: boolean;
  /** CloudFormation is deleting the group. */
  readonly deleting?: boolean;
}
