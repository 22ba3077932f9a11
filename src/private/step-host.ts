import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { SignalHost } from './signal-host';

/** The hook that binds a step. Its `handler` is the function that will run the step. */
export interface StepHost extends SignalHost {
  readonly transition: 'launch' | 'terminate';
  /** The role of the group's instances. Fails, naming `neededBy`, if none is known. */
  instanceRole(neededBy: string): IRole;
}
