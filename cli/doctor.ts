/** `cdk-scale-in doctor`: reads a live group and says what is wrong with it. */
import { describeGroup, openTarget, type Group } from './aws/group';
import type { SessionOptions } from './aws/session';
import { ALL_CHECKS, runChecks, type CheckResult } from './checks';
import { describeFinding, findingAsJson, labelled, worstFirst, type Severity } from './checks/finding';
import { Subject } from './checks/subject';
import { EXIT } from './errors';
import { counted, printJson, printLines } from './terminal';

/** The worst first, and the summary last, where a terminal leaves it in sight. */
function report(group: Group, results: readonly CheckResult[]): string[] {
  const findings = worstFirst(results.flatMap((result) => result.findings));
  const tally = (severity: Severity) => counted(findings.filter((one) => one.severity === severity).length, severity);
  const unfinished = results.filter(({ error }) => error);
  const passed = results.filter((result) => !result.error && result.findings.every((one) => one.severity === 'note'));

  return [
    describeGroup(group),
    `Termination policies: ${group.policies.join(', ')}`,
    ...findings.flatMap((finding) => ['', ...describeFinding(finding)]),
    ...unfinished.flatMap(({ check, error }) => ['', ...labelled('SKIPPED', [`[${check}] ${error}`])]),
    '',
    ...(passed.length > 0 ? [`Passed: ${passed.map(({ check }) => check).join(', ')}`] : []),
    `${tally('fault')}, ${tally('warning')}${unfinished.length > 0 ? `, ${counted(unfinished.length, 'check')} not finished` : ''}.`,
  ];
}

/** Returns the exit status. */
export async function doctor(target: string, options: SessionOptions & { readonly json?: boolean }): Promise<number> {
  const { session, group } = await openTarget(target, options);
  const results = await runChecks(ALL_CHECKS, new Subject(session, group));

  const findings = results.flatMap((result) => result.findings);
  if (options.json) {
    const { name, account, region, policies } = group;
    printJson({
      formatVersion: 1,
      group: name,
      account,
      region,
      policies,
      findings: findings.map(findingAsJson),
      checks: results.map(({ check, error }) => ({ check, finished: !error, error })),
    });
  } else {
    printLines(report(group, results));
  }
  if (findings.some(({ severity }) => severity === 'fault')) return EXIT.found;
  return results.some(({ error }) => error) ? EXIT.unreadable : EXIT.ok;
}
