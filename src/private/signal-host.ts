import type { Construct } from 'constructs';
import type { BundledFunction } from './bundled-function';
import type { Group } from './group';

/** The construct that binds a signal: a policy or a hook. */
export interface SignalHost {
  /** Whose path errors name. */
  readonly scope: Construct;
  readonly group: Group;
  /** The function that will read the signal. */
  readonly handler: BundledFunction;
}
