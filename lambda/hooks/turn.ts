/** What the phases have in common. */
import type { HookPlan } from '../../src/core/hook-settings';
import { describeError, withFailure } from './errors';
import type { Ports } from './ports';
import type { Phase, Run } from './run';

export interface Turn {
  /** The phases change it in place. */
  readonly run: Run;
  /** The plan that the run began with. */
  readonly plan: HookPlan;
  /** The plan that a new run would get. */
  readonly deployedPlan: HookPlan;
  readonly ports: Ports;
}

/** Where a phase leads. With `sleep`, in seconds, the turn ends. Without, that phase goes on in the same turn. */
export interface Next {
  readonly phase: Phase;
  readonly sleep?: number;
}

/** Logs and counts a failure of one of the run's own calls. */
export function noteFailure({ run, ports }: Turn, what: string, error: unknown): void {
  const text = `${what}. ${describeError(error)}`;
  run.failures = withFailure(run.failures, text, ports.now());
  ports.note(run.action, text);
}

/** Sets `run.crowd`. The count only sets the pace, so after an error the last one will do. */
export async function updateCrowd({ run, ports }: Turn): Promise<void> {
  run.crowd = (await ports.openRuns?.(false).catch(() => undefined))?.length ?? run.crowd;
}
