/** `cdk-scale-in doctor`: reads a live group and says what is wrong with it. */
import { describeGroup, openGroup, type Group } from '../aws/group';
import type { SessionOptions } from '../aws/session';
import { EXIT, isCliError } from '../errors';
import { counted, printJson, printLines, someOf } from '../terminal';
import type { Check, Finding, Severity } from './finding';
import { checkFunction } from './function';
import { checkActivities, checkCapacity, checkProcesses, checkProtection } from './group-settings';
import { checkListeners } from './listeners';
import { checkPermission } from './permission';
import { checkPolicyList } from './policy-list';
import { checkRecentCalls } from './recent-calls';
import { Subject } from './subject';
import { checkWaits } from './waits';

interface Result {
  readonly check: string;
  readonly findings: Finding[];
  /** Why the check did not get to its end. */
  readonly error?: string;
}

const SEVERITIES: Severity[] = ['fault', 'warning', 'note'];

function checksFor({ localFunction }: Subject): Record<string, Check> {
  return {
    'policy-list': checkPolicyList,
    ...(localFunction && { function: checkFunction, permission: checkPermission, 'recent-calls': checkRecentCalls }),
    processes: checkProcesses,
    protection: checkProtection,
    hooks: checkListeners,
    waits: checkWaits,
    activities: checkActivities,
    capacity: checkCapacity,
  };
}

async function run(check: string, findingsOf: Check, subject: Subject): Promise<Result> {
  const findings: Finding[] = [];
  try {
    for await (const finding of findingsOf(subject)) findings.push(finding);
    return { check, findings };
  } catch (error) {
    if (!isCliError(error)) throw error;
    return { check, findings, error: error.message };
  }
}

/** The worst first, and the summary last, where a terminal leaves it in sight. */
function report(group: Group, results: readonly Result[]): string[] {
  const block = (label: string, first: string, ...rest: Array<string | undefined>) =>
    ['', label.padEnd(9) + first, ...rest.flatMap((line) => (line ? ' '.repeat(9) + line : []))];
  const withSeverity = (severity: Severity) => results.flatMap(({ findings }) => findings).filter((finding) => finding.severity === severity);
  const unfinished = results.filter(({ error }) => error);
  const passed = results.filter(({ findings, error }) => !error && findings.every(({ severity }) => severity === 'note'));
  const [faults, warnings] = SEVERITIES.map((severity) => withSeverity(severity).length);

  return [
    describeGroup(group),
    `Termination policies: ${group.policies.join(', ')}`,
    ...SEVERITIES.flatMap(withSeverity).flatMap(({ severity, code, problem, instances, fix, command }) =>
      block(severity.toUpperCase(), `[${code}] ${problem}`, instances && someOf(instances), fix && `Fix: ${fix}`, command && `  ${command}`)),
    ...unfinished.flatMap(({ check, error }) => block('SKIPPED', `[${check}] ${error}`)),
    '',
    ...(passed.length > 0 ? [`Passed: ${passed.map(({ check }) => check).join(', ')}`] : []),
    `${counted(faults, 'fault')}, ${counted(warnings, 'warning')}${unfinished.length > 0 ? `, ${counted(unfinished.length, 'check')} not finished` : ''}.`,
  ];
}

/** Returns the exit status. */
export async function doctor(nameOrArn: string, options: SessionOptions & { readonly json?: boolean }): Promise<number> {
  const { session, group } = await openGroup(nameOrArn, options);
  const subject = new Subject(session, group);
  const results = await Promise.all(Object.entries(checksFor(subject)).map(([name, check]) => run(name, check, subject)));

  const findings = results.flatMap((result) => result.findings.map((finding) => ({ check: result.check, ...finding })));
  if (options.json) {
    const { name, account, region, policies } = group;
    const checks = results.map(({ check, error }) => ({ check, finished: !error, error }));
    printJson({ formatVersion: 1, group: name, account, region, policies, findings, checks });
  } else {
    printLines(report(group, results));
  }
  if (findings.some(({ severity }) => severity === 'fault')) return EXIT.found;
  return results.some(({ error }) => error) ? EXIT.unreadable : EXIT.ok;
}
