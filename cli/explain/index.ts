/** `cdk-scale-in explain`: why a group is not shrinking, and who would go. */
import { totalAsked } from '../../src/core/request';
import { openTarget } from '../aws/group';
import type { SessionOptions } from '../aws/session';
import { runChecks, type CheckName, type CheckResult } from '../checks';
import { findingAsJson } from '../checks/finding';
import { Subject } from '../checks/subject';
import { CliError, EXIT } from '../errors';
import { printJson, printLines } from '../terminal';
import { describeFile } from '../text-file';
import { answerForGroup, answerForInstance, type Evidence } from './answer';
import type { Permits } from './by-rules';
import { readDemand } from './demand';
import { reportLines, summaryOf, TERMINATION_CHECKS } from './report';
import { rowsOf } from './rows';
import { readSavedRequest } from './saved-request';
import { select, type Question } from './selection';

export interface ExplainOptions extends SessionOptions, Permits {
  readonly cause?: string;
  readonly count?: number;
  readonly request?: string;
  readonly all?: boolean;
  readonly json?: boolean;
}

const STATUS = { goes: EXIT.ok, held: EXIT.found, unknown: EXIT.unreadable };

/** For `catch`, on a read whose failure a check reports. */
const reportedByACheck = () => undefined;

async function check(subject: Subject): Promise<CheckResult[]> {
  const ifRelevant = async (name: CheckName, isRelevant: Promise<boolean | undefined>) =>
    (await isRelevant.catch(reportedByACheck) ? runChecks([name], subject) : []);
  return (await Promise.all([
    runChecks([...TERMINATION_CHECKS, 'waits'], subject),
    ifRelevant('hooks', subject.waits().then(({ waits }) => waits.length > 0)),
    ifRelevant('agents', subject.settings().then((settings) => settings?.signals.some((one) => 'keyPrefix' in one))),
  ])).flat();
}

/** Returns the exit status. */
export async function explain(target: string, options: ExplainOptions): Promise<number> {
  const saved = options.request === undefined ? undefined : await readSavedRequest(options.request);
  const { session, group, instanceId } = await openTarget(target, options);
  if (saved && saved.groupName !== group.name) {
    throw new CliError(`${describeFile(options.request!)} is a request for the group "${saved.groupName}"`, 'Name that group');
  }
  const focus = { all: options.all, instanceId };
  const subject = new Subject(session, group, focus);

  const live = readDemand(subject);
  const isWhatIf = (saved ?? options.cause ?? options.count) !== undefined;
  const question = (isWhatIf ? Promise.resolve(undefined) : live.asker).then((asker): Question => {
    const cause = saved?.cause ?? options.cause ?? asker?.cause ?? 'SCALE_IN';
    const count = options.count ?? ((cause === 'SCALE_IN' && group.surplus) || Math.min(1, group.inService.length));
    return { ...options, cause, count, saved, ignoresProtection: asker?.ignoresProtection };
  });
  const [demand, checks, configuration, { waits = [] } = {}, { cause, count }, selection] = await Promise.all([
    live.demand,
    check(subject),
    subject.configuration().catch(reportedByACheck),
    subject.waits().catch(reportedByACheck),
    question,
    question.then((asked) => select(subject, asked)),
  ]);

  const { event, request, listed, outcome } = selection;
  const supposing = isWhatIf
    ? `In this ${saved ? 'replay' : 'what-if'}, ${group.name} is asked to terminate ${saved ? totalAsked(request) : count} (${cause})`
    : undefined;
  const evidence: Evidence = { group, demand, supposing, checks, outcome, waits };
  const rows = rowsOf(outcome, listed, request);
  const { result, reason, headline } = instanceId
    ? answerForInstance(instanceId, rows.find(({ id }) => id === instanceId), evidence)
    : answerForGroup(evidence);
  const errors = [...new Set([...demand.errors, ...checks.flatMap(({ error }) => error ?? []), ...outcome.errors])];
  const version = configuration?.Version;

  if (options.json) {
    printJson({
      formatVersion: 1,
      headline,
      reason,
      result,
      group: group.name,
      instance: instanceId,
      demand: { code: demand.code, cause: demand.cause ?? null, text: demand.text, details: demand.details },
      findings: checks.flatMap(({ findings }) => findings).map(findingAsJson),
      function: group.policyFunction?.arn ?? null,
      version,
      rules: outcome.rules,
      answer: outcome.answer ?? null,
      summary: summaryOf(evidence),
      errors,
      waits,
      request: event,
      instances: rows,
    });
  } else {
    printLines(reportLines({ ...evidence, headline, version, request, isSaved: Boolean(saved), rows }, focus));
    printLines(errors.map((error) => `error: ${error}`), process.stderr);
  }
  return STATUS[result];
}
