/** The text of `explain`: the answer, and then each question that leads to it, in the order in which things block. */
import type { Request } from '../../src/core/request';
import { shortName } from '../aws/arn';
import { describeGroup } from '../aws/group';
import type { CheckName } from '../checks';
import { describeFinding, labelled, worstFirst } from '../checks/finding';
import { DETAILED_WAITS, type Focus } from '../checks/wait-reader';
import { describeRelease, describeWait } from '../checks/wait-text';
import { counted, sentence } from '../terminal';
import { blockerOf, describeChoice, type Evidence } from './answer';
import { describeRequest, listing, type Row } from './rows';

export interface Report extends Evidence {
  readonly headline: string;
  readonly version?: string;
  readonly request: Request;
  readonly isSaved: boolean;
  readonly rows: readonly Row[];
}

/** Whether Auto Scaling can terminate an instance at all. */
export const TERMINATION_CHECKS: CheckName[]
  = ['policy-list', 'function', 'permission', 'recent-calls', 'processes', 'protection'];

const indented = (lines: readonly string[]) => lines.map((line) => line && `  ${line}`);
const section = (question: string, lines: readonly string[]) =>
  (lines.length > 0 ? ['', question, ...indented(lines)] : []);

/** The sentences that close the section on the rules. */
export function summaryOf(evidence: Evidence): string[] {
  const { proviso, obstacle, remarks } = evidence.outcome;
  const lines = [proviso, describeChoice(evidence), obstacle && sentence(obstacle), ...remarks];
  return lines.filter((line) => line !== undefined);
}

function findingsOf({ checks }: Report, names: readonly CheckName[]) {
  return worstFirst(checks.filter(({ check }) => names.includes(check)).flatMap(({ findings }) => findings));
}

function demandLines({ demand: { cause, text, details } }: Report): string[] {
  return [`${cause ? 'Yes' : 'No'}: ${text}.`, ...details.filter((line) => !text.includes(line)).map(sentence)];
}

function terminationLines(report: Report): string[] {
  const { group: { policyFunction, policies }, version, checks } = report;
  const findings = findingsOf(report, TERMINATION_CHECKS);
  const isUnread = checks.some(({ check, error }) => error && TERMINATION_CHECKS.includes(check));
  const verdict = blockerOf(report) ? 'No' : isUnread ? 'Not known' : 'Yes';
  const how = policyFunction
    ? `It asks the function ${shortName(policyFunction)}${version ? `, version ${version}` : ''}.`
    : `It asks no function, and goes by ${policies.join(', then ')}.`;
  const shown = findings.filter((finding) => finding.severity !== 'note' || finding === blockerOf(report));
  return [`${verdict}. ${how}`, ...shown.flatMap(describeFinding)];
}

function rulesLines(report: Report, { all = false, instanceId }: Focus): string[] {
  const { outcome, request, isSaved, rows } = report;
  if (rows.length === 0) return [...outcome.rules, 'The group has no instance.'];
  return [
    ...outcome.rules,
    `${isSaved ? 'Saved' : 'Likely'} request: ${describeRequest(request)}`,
    '',
    ...listing(instanceId && !all ? rows.filter(({ id }) => id === instanceId) : rows, outcome, all),
    '',
    ...summaryOf(report),
    ...findingsOf(report, ['agents']).flatMap(describeFinding),
  ];
}

function waitLines(report: Report, { all, instanceId }: Focus): string[] {
  const waits = report.waits.filter(({ id }) => id === (instanceId ?? id));
  const shown = waits.slice(0, all ? undefined : DETAILED_WAITS);
  const findings = findingsOf(report, ['waits', 'hooks'])
    .filter(({ instances }) => !instanceId || !instances || instances.includes(instanceId));
  return [
    ...shown.flatMap((wait) =>
      [...describeWait(wait), ...indented([describeRelease(wait), ...indented(wait.commands)])]),
    ...(shown.length < waits.length ? [`... and ${counted(waits.length - shown.length, 'more instance')}; --all lists them.`] : []),
    // A finding about a wait's length has details and commands, and those stand above.
    ...findings.flatMap((finding) => {
      const { severity, code, problem, details } = finding;
      if (!details) return describeFinding(finding);
      return severity === 'note' ? [] : labelled(severity.toUpperCase(), [`[${code}] ${problem}`]);
    }),
  ];
}

export function reportLines(report: Report, focus: Focus): string[] {
  const choiceSections = [
    ...section('Is anything asking it to shrink?', demandLines(report)),
    ...section('Can Auto Scaling terminate an instance?', terminationLines(report)),
    ...section('Who may go?', rulesLines(report, focus)),
  ];
  // For an instance that waits on a hook, the choice has been made.
  const isWaiting = report.waits.some(({ id }) => id === focus.instanceId);
  return [
    report.headline,
    '',
    describeGroup(report.group),
    ...isWaiting ? [] : choiceSections,
    ...section('What are instances waiting for?', waitLines(report, focus)),
  ];
}
