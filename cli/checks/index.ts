/** The checks of a live group. `doctor` runs them all, and `explain` those that bear on its question. */
import { isCliError } from '../errors';
import { checkAgents } from './agents';
import type { Check, Finding } from './finding';
import { checkFunction } from './function';
import { checkActivities, checkCapacity, checkProcesses, checkProtection } from './group-settings';
import { checkListeners } from './listeners';
import { checkPermission } from './permission';
import { checkPolicyList } from './policy-list';
import { checkRecentCalls } from './recent-calls';
import { checkScaling } from './scaling';
import type { Subject } from './subject';
import { checkWaits } from './waits';

const CHECKS = {
  'policy-list': checkPolicyList,
  function: checkFunction,
  permission: checkPermission,
  'recent-calls': checkRecentCalls,
  processes: checkProcesses,
  protection: checkProtection,
  hooks: checkListeners,
  waits: checkWaits,
  agents: checkAgents,
  scaling: checkScaling,
  activities: checkActivities,
  capacity: checkCapacity,
} satisfies Record<string, Check>;

export type CheckName = keyof typeof CHECKS;

export const ALL_CHECKS = Object.keys(CHECKS) as CheckName[];
const OF_THE_FUNCTION: CheckName[] = ['function', 'permission', 'recent-calls'];

export interface CheckResult {
  readonly check: CheckName;
  readonly findings: ReadonlyArray<Finding & { readonly check: CheckName }>;
  /** Why the check did not get to its end. */
  readonly error?: string;
}

async function run(check: CheckName, subject: Subject): Promise<CheckResult> {
  const findings: Array<CheckResult['findings'][number]> = [];
  try {
    for await (const finding of CHECKS[check](subject)) findings.push({ check, ...finding });
    return { check, findings };
  } catch (error) {
    if (!isCliError(error)) throw error;
    return { check, findings, error: error.message };
  }
}

/** Leaves out the checks of the policy function if the group has none. */
export function runChecks(checks: readonly CheckName[], subject: Subject): Promise<CheckResult[]> {
  const applicable = checks.filter((check) => subject.localFunction || !OF_THE_FUNCTION.includes(check));
  return Promise.all(applicable.map((check) => run(check, subject)));
}
