import { someOf } from '../terminal';
import type { Subject } from './subject';

/** A fault stops or stalls something now; a warning may; a note is only worth knowing. */
export const SEVERITIES = ['fault', 'warning', 'note'] as const;
export type Severity = typeof SEVERITIES[number];

export interface Finding {
  readonly severity: Severity;
  /** Stable, for scripts. */
  readonly code: string;
  readonly problem: string;
  /** Further lines about it. */
  readonly details?: readonly string[];
  readonly fix?: string;
  /** For the user to run, all of them. The CLI runs none. */
  readonly commands: readonly string[];
  readonly instances?: readonly string[];
  /** While it lasts, Auto Scaling terminates nothing, whatever the rules say. */
  readonly blocksScaleIn?: boolean;
}

/** A generator, so that what a check found before a call failed is kept. */
export type Check = (subject: Subject) => AsyncIterable<Finding> | Iterable<Finding>;

const finding = (severity: Severity, blocksScaleIn?: true) =>
  (code: string, problem: string, fix?: string, ...commands: string[]): Finding =>
    ({ severity, code, problem, fix, commands, blocksScaleIn });

/** A fault that blocks scale-in. */
export const blocker = finding('fault', true);
export const fault = finding('fault');
export const warning = finding('warning');
export const note = finding('note');

export function worstFirst<Found extends Finding>(findings: readonly Found[]): Found[] {
  return SEVERITIES.flatMap((severity) => findings.filter((found) => found.severity === severity));
}

const LABEL_WIDTH = 9;

/** Lines with a label beside the first. */
export function labelled(label: string, lines: readonly string[]): string[] {
  return lines.map((line, n) => (n === 0 ? label : '').padEnd(LABEL_WIDTH) + line);
}

export function describeFinding(found: Finding): string[] {
  const { severity, code, problem, instances, details = [], fix, commands } = found;
  return labelled(severity.toUpperCase(), [
    `[${code}] ${problem}`,
    // Details begin with the instance that they are about.
    ...(instances && instances.length > Math.min(1, details.length) ? [someOf(instances)] : []),
    ...details,
    ...(fix ? [severity === 'note' ? fix : `Fix: ${fix}`] : []),
    ...commands.map((command) => `  ${command}`),
  ]);
}

/** For `--json`, where `command` is one line that runs all of the commands. */
export function findingAsJson<Found extends Finding>(found: Found): object {
  return { ...found, command: found.commands.join('; ') || undefined };
}
