import type { Subject } from './subject';

/** A fault stops or stalls something now; a warning may; a note is only worth knowing. */
export type Severity = 'fault' | 'warning' | 'note';

export interface Finding {
  readonly severity: Severity;
  /** Stable, for scripts. */
  readonly code: string;
  readonly problem: string;
  readonly fix?: string;
  /** For the user to run. Doctor runs none. */
  readonly command?: string;
  readonly instances?: readonly string[];
}

/** A generator, so that what a check found before a call failed is kept. */
export type Check = (subject: Subject) => AsyncIterable<Finding> | Iterable<Finding>;

const finding = (severity: Severity) => (code: string, problem: string, fix?: string, command?: string): Finding =>
  ({ severity, code, problem, fix, command });

export const fault = finding('fault');
export const warning = finding('warning');
export const note = finding('note');
