import { Token, type Duration } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { ProtectionScope } from '../core/policy-settings';
import { CAUSES } from '../core/request';
import { fail } from '../private/errors';
import { ageSignal } from '../signals/instance';
import type { RuleHost } from './rule-host';

/** Why Auto Scaling wants an instance to go. */
export enum TerminationCause {
  /** The desired capacity fell. What holds for this also holds for `REBALANCE`, which ends in a scale-in. */
  SCALE_IN = 'SCALE_IN',
  /** An instance refresh replaces instances. It fails if it is blocked for an hour. */
  INSTANCE_REFRESH = 'INSTANCE_REFRESH',
  /** An instance has reached the group's maximum lifetime. */
  MAX_INSTANCE_LIFETIME = 'MAX_INSTANCE_LIFETIME',
  /** The zones are out of balance. */
  REBALANCE = 'REBALANCE',
}

/** Limits on when a protection holds. */
export interface ProtectionOptions {
  /**
   * The causes that it holds against. A cause that this library does not know meets every protection.
   *
   * @default - every cause, except that `Protection.leased` holds only against `SCALE_IN`
   */
  readonly causes?: TerminationCause[];

  /**
   * An instance older than this is not held by this protection.
   *
   * @default - age makes no difference
   */
  readonly maxAge?: Duration;
}

/** Which values of a tag protect, and when. */
export interface TaggedOptions extends ProtectionOptions {
  /**
   * The values that protect, ignoring case and outer spaces.
   *
   * @default - any value but `false`, `no`, `off`, `0` and an ISO 8601 date or date-time that has passed
   */
  readonly values?: string[];
}

/** @internal */
export function positiveSeconds(scope: Construct, name: string, duration: Duration): number {
  if (duration.isUnresolved() && duration.unitLabel() !== 'seconds') {
    fail(scope, `${name} is a deploy-time number of ${duration.unitLabel()}, which cannot be converted. Give it as Duration.seconds.`);
  }
  const seconds = duration.toSeconds({ integral: false });
  if (!Token.isUnresolved(seconds) && !(seconds > 0 && seconds < Infinity)) {
    fail(scope, `${name} is ${seconds} seconds, so the protection can never hold. Give a positive, finite duration.`);
  }
  return seconds;
}

/** @internal */
export function bindScope(rules: RuleHost, { causes, maxAge }: ProtectionOptions): ProtectionScope {
  const { scope } = rules.host;
  if (causes?.length === 0) fail(scope, 'causes is empty, so the protection can never hold. List a cause, or leave causes out.');
  const unknown = causes?.find((cause) => !CAUSES.includes(cause));
  if (unknown !== undefined) fail(scope, `causes holds "${unknown}", but may hold only ${CAUSES.join(', ')}.`);
  if (!maxAge) return { causes };
  return { causes, maxAge: { signal: rules.add(ageSignal()), seconds: positiveSeconds(scope, 'maxAge', maxAge) } };
}
