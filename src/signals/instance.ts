/** Signals that EC2's description of an instance gives. */
import type { AgeSettings, HoldSettings, TagSettings } from '../core/signal-settings';
import { EVERYTHING } from '../private/bundled-function';
import { checkNumber, checkText, fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';

/** How to read a numeric tag. */
export interface TagSignalOptions {
  /**
   * The value of an instance whose tag is absent, empty or not a number.
   *
   * @default - it has no value, so a protection holds it and a preference ranks it last
   */
  readonly ifMissing?: number;
}

/** @internal */
export function allowDescribeInstances({ handler }: SignalHost): void {
  handler.allow(['ec2:DescribeInstances'], EVERYTHING);
}

/** @internal */
export function bindAge(host: SignalHost): AgeSettings {
  allowDescribeInstances(host);
  return { kind: 'age' };
}

/** @internal */
export function bindTag(host: SignalHost, key: string, { ifMissing }: TagSignalOptions): TagSettings {
  checkText(host.scope, 'the tag key', key, 128);
  checkNumber(host.scope, 'ifMissing', ifMissing);
  allowDescribeInstances(host);
  return { kind: 'tag', key, ifMissing };
}

/** @internal */
export function bindHold(host: SignalHost, key: string, values?: string[]): HoldSettings {
  checkText(host.scope, 'the tag key', key, 128);
  if (values?.length === 0) fail(host.scope, `Protection.tagged("${key}") has an empty list of values, so it can never hold. List a value, or leave values out.`);
  allowDescribeInstances(host);
  return { kind: 'hold', key, values };
}
