/** Signals that EC2's description of an instance gives. */
import type { AgeSettings, HoldSettings, TagSettings } from '../core/signal-settings';
import { EVERYTHING } from '../private/bundled-function';
import { checkNumber, checkText, fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import type { SignalDefinition } from './definition';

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
export function ageSignal(): SignalDefinition<AgeSettings> {
  return { settings: () => ({ kind: 'age' }), grant: allowDescribeInstances };
}

/** @internal */
export function tagSignal(key: string, { ifMissing }: TagSignalOptions): SignalDefinition<TagSettings> {
  return {
    settings: ({ scope }) => {
      checkText(scope, 'the tag key', key, 128);
      checkNumber(scope, 'ifMissing', ifMissing);
      return { kind: 'tag', key, ifMissing };
    },
    grant: allowDescribeInstances,
  };
}

/** @internal */
export function holdSignal(key: string, values?: string[]): SignalDefinition<HoldSettings> {
  return {
    settings: ({ scope }) => {
      checkText(scope, 'the tag key', key, 128);
      if (values?.length === 0) {
        fail(scope, `Protection.tagged("${key}") has an empty list of values, so it can never hold. List a value, or leave values out.`);
      }
      return { kind: 'hold', key, values };
    },
    grant: allowDescribeInstances,
  };
}
