import type { Duration } from 'aws-cdk-lib';
import type { TerminationCause } from '../policy/protection-options';
import type { Signal } from '../signals/signal';

/** How an instance is paid for. */
export enum PurchaseOption {
  /** An On-Demand Instance. */
  ON_DEMAND = 'ON_DEMAND',
  /** A Spot Instance. */
  SPOT = 'SPOT',
}

/** What a signal reads on one instance. */
export interface SignalValue {
  /** A signal with the same settings as one that the policy's rules read. It need not be the same object. */
  readonly signal: Signal;

  /** The number that it reads. */
  readonly value: number;
}

/** An instance of the group, as a test imagines it. */
export interface InstanceFacts {
  /** Any name that no other instance of the test has. It settles ties where the policy has to. */
  readonly instanceId: string;

  /** Its zone, such as `us-east-1a`. */
  readonly availabilityZone: string;

  /**
   * Its type, such as `m7g.large`.
   *
   * @default - none, which is an error if the group weighs instances by their type
   */
  readonly instanceType?: string;

  /**
   * Whether it is On-Demand or Spot.
   *
   * @default PurchaseOption.ON_DEMAND
   */
  readonly purchaseOption?: PurchaseOption;

  /**
   * The time since its launch.
   *
   * @default - none, which is an error if a rule reads the age
   */
  readonly age?: Duration;

  /**
   * Its tags, which `Protection.tagged` and `Signal.tag` read as they would real ones.
   *
   * @default - none
   */
  readonly tags?: Record<string, string>;

  /**
   * What the policy's other signals read.
   *
   * @default - each has the value that it has with no data: its `ifMissing`, 0 for leases and ECS tasks, or else none
   */
  readonly signals?: SignalValue[];

  /**
   * Signals that cannot be read, as when a service is throttled.
   * `Signal.tag(key)` stands for `Protection.tagged(key)` too.
   *
   * @default - all can be read
   */
  readonly unavailableSignals?: Signal[];

  /**
   * Its capacity, in a group whose weights only the running group knows, such as an imported one.
   *
   * @default - the weight that the group declares for its type, or 1
   */
  readonly weight?: number;

  /**
   * Whether it has Auto Scaling's own scale-in protection, so that it is never offered.
   *
   * @default false
   */
  readonly protectedFromScaleIn?: boolean;

  /**
   * Whether it is already waiting on a terminate hook, and so counts towards `maxTerminating`.
   *
   * @default false
   */
  readonly draining?: boolean;
}

/** What Auto Scaling wants of a group. */
export interface DecideOptions {
  /** All the instances of the group. */
  readonly instances: InstanceFacts[];

  /**
   * The capacity to terminate, which is a number of instances unless the group has weights.
   *
   * @default 1
   */
  readonly terminate?: number;

  /**
   * The zone that Auto Scaling takes the capacity from.
   *
   * @default - the fullest zones, in the order of their names
   */
  readonly availabilityZone?: string;

  /**
   * Why Auto Scaling asks.
   *
   * @default TerminationCause.SCALE_IN
   */
  readonly cause?: TerminationCause;

  /**
   * When it asks, in ISO 8601 with an offset, such as `2030-01-07T09:30:00Z`.
   * Windows and tags that expire depend on it.
   *
   * @default - now
   */
  readonly at?: string;
}

/** What the policy makes of one instance. */
export interface InstanceVerdict {
  /** The instance. */
  readonly instanceId: string;

  /** One of `chosen`, `tied`, `not-needed`, `over-budget`, `avoided`, `protected`, `unavailable` and `not-offered`. */
  readonly verdict: string;

  /** Why, in the words of the function's log, such as `tagged keep`. */
  readonly reason: string;
}

/** The policy's answer to one request. */
export interface PolicyDecision {
  /**
   * The ids that the rules choose, best first.
   * All that tie are included, since the fallback policies choose among them.
   *
   * Under `dryRun` these are the ids that the function only logs.
   */
  readonly chosen: string[];

  /** One for each instance, in the order in which they were given. */
  readonly verdicts: InstanceVerdict[];
}
