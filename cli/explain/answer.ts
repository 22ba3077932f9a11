/** The first line of `explain`: of all that was found, what decides whether the group shrinks. */
import type { Group } from '../aws/group';
import type { CheckResult } from '../checks';
import { worstFirst } from '../checks/finding';
import type { Wait } from '../checks/wait-reader';
import { summarizeWait } from '../checks/wait-text';
import { counted, sentence, someOf } from '../terminal';
import type { Demand } from './demand';
import type { Outcome, Result } from './outcome';
import type { Row } from './rows';

export interface Evidence {
  readonly group: Group;
  readonly demand: Demand;
  /** A clause for the request that the user made up or saved. It stands in for the group's demand. */
  readonly supposing?: string;
  readonly checks: readonly CheckResult[];
  readonly outcome: Outcome;
  readonly waits: readonly Wait[];
}

export interface Answer {
  readonly result: Result;
  /** What the headline is about. Stable, for scripts. */
  readonly reason: string;
  readonly headline: string;
}

type Statement = Omit<Answer, 'result'>;

const findingsOf = ({ checks }: Evidence) => worstFirst(checks.flatMap(({ findings }) => findings));
const isAsked = ({ demand, supposing }: Evidence) => Boolean(supposing ?? demand.cause);
const isLive = (evidence: Evidence) => isAsked(evidence) && !blockerOf(evidence);
const join = (...sentences: Array<string | false | undefined>) => sentences.filter(Boolean).join(' ');

/** What keeps Auto Scaling from terminating any instance. */
export function blockerOf(evidence: Evidence) {
  const ignoresProtection = evidence.demand.ignoresProtection && !evidence.supposing;
  return findingsOf(evidence)
    .find(({ blocksScaleIn, code }) => blocksScaleIn && !(ignoresProtection && code === 'all-protected'));
}

/** Who goes, in a sentence. It says "would go" only of a termination that is asked for and can happen. */
export function describeChoice(evidence: Evidence): string | undefined {
  const { outcome: { choice }, group: { policies, policyFunction } } = evidence;
  if (!choice) return undefined;
  if (choice.ids.length === 0) return 'Nobody may go.';
  if (!choice.isTie) return `${isLive(evidence) ? 'Would go' : 'First in line'}: ${someOf(choice.ids, 10)}.`;
  const next = policies.filter((policy) => policy !== policyFunction?.arn).join(', then ') || 'Default';
  return `${next} ${isLive(evidence) ? 'would choose' : 'chooses'} among ${counted(choice.ids.length, 'instance')}: ${someOf(choice.ids)}.`;
}

/** Something that could not be read, and that the answer depends on. */
function doubtOf(evidence: Evidence): string | undefined {
  const { demand, checks } = evidence;
  return checks.find(({ error }) => error)?.error ?? (isAsked(evidence) ? undefined : demand.errors[0]);
}

/** A fault that keeps a waiting instance from ever leaving in the ordinary way. */
function waitFaultOf(evidence: Evidence) {
  return findingsOf(evidence).find(({ check, severity }) => ['waits', 'hooks'].includes(check) && severity === 'fault');
}

function resultOf(evidence: Evidence): Result {
  const { result } = evidence.outcome;
  if (blockerOf(evidence) || waitFaultOf(evidence)) return 'held';
  return result === 'goes' && doubtOf(evidence) ? 'unknown' : result;
}

function whileAsked(evidence: Evidence): Statement {
  const { demand, supposing, outcome } = evidence;
  const lead = supposing ?? demand.text;
  const blocker = blockerOf(evidence);
  if (blocker) return { reason: blocker.code, headline: `${lead}, but cannot shrink. ${blocker.problem}` };
  if (outcome.obstacle) return { reason: 'held', headline: `${lead}, but ${outcome.obstacle}.` };

  const doubt = doubtOf(evidence);
  if (doubt) return { reason: 'unknown', headline: `${lead}, but whether it can shrink is not known. ${doubt}` };
  const notCalled = supposing ? undefined : findingsOf(evidence).find(({ code }) => code === 'not-called');
  return {
    reason: outcome.result === 'unknown' ? 'unknown' : notCalled?.code ?? 'shrinking',
    headline: join(`${lead}.`, outcome.proviso, describeChoice(evidence), notCalled && 'But the function has had no call in the last hour.'),
  };
}

function whileNotAsked(evidence: Evidence): Statement {
  const { group: { name }, demand, waits } = evidence;
  const leaving = waits.filter(({ transition }) => transition === 'terminate').length;
  if (leaving > 0) return { reason: 'waiting', headline: `${name} is waiting for ${counted(leaving, 'instance')} to leave.` };
  // These are no longer counted, and still run.
  const found = findingsOf(evidence).find(({ code }) => ['retained', 'terminating', 'standby'].includes(code));
  const idle = join(`Nothing asks ${name} to shrink: ${demand.text}.`, demand.schedule && sentence(demand.schedule));
  return { reason: found?.code ?? demand.code, headline: join(found?.problem, idle) };
}

/** What would stand in the way of a group that nothing asks to shrink. */
function ifItWereAsked(evidence: Evidence): string | undefined {
  const blocker = blockerOf(evidence);
  if (blocker) return `If it were asked to shrink, it could not. ${blocker.problem}`;
  if (evidence.outcome.obstacle) return `If it were asked to shrink, ${evidence.outcome.obstacle}.`;
  return doubtOf(evidence) || evidence.outcome.result === 'unknown' ? 'Not everything could be read.' : undefined;
}

export function answerForGroup(evidence: Evidence): Answer {
  const { demand, supposing } = evidence;
  const { reason, headline } = isAsked(evidence) ? whileAsked(evidence) : whileNotAsked(evidence);
  const wait = evidence.waits.find(({ transition }) => transition === 'terminate') ?? evidence.waits[0];
  const fault = waitFaultOf(evidence);
  return {
    result: resultOf(evidence),
    reason,
    headline: join(
      headline,
      wait && `${reason === 'waiting' ? '' : 'Meanwhile, '}${summarizeWait(wait)}.`,
      fault?.code !== reason && fault?.problem,
      supposing && demand.code === 'at-minimum' && `As things are, ${demand.text}.`,
      !isAsked(evidence) && ifItWereAsked(evidence),
    ),
  };
}

export function answerForInstance(id: string, row: Row | undefined, evidence: Evidence): Answer {
  const wait = evidence.waits.find((one) => one.id === id);
  if (wait) return { result: 'held', reason: 'waiting', headline: `${summarizeWait(wait)}.` };

  const ofGroup = answerForGroup({ ...evidence, waits: [] });
  const { verdict = 'not-offered', reason = 'it is in the warm pool' } = row ?? {};
  if (['chosen', 'tied', 'offered'].includes(verdict)) {
    const standing = verdict !== 'chosen' ? 'may go' : isLive(evidence) ? 'would go' : 'is first in line';
    return { ...ofGroup, headline: `${id} ${standing}: ${reason}. ${ofGroup.headline}` };
  }
  const hold = verdict === 'not-offered' ? evidence.outcome.holdOf?.(id) : undefined;
  const isUnknown = evidence.outcome.result === 'unknown' && verdict !== 'protected';
  return {
    result: isUnknown ? 'unknown' : 'held',
    reason: verdict,
    headline: `${id} ${row?.inService === false ? 'is not in service' : 'stays'}: ${reason}${hold ? `, and a rule holds it too (${hold})` : ''}. ${ofGroup.headline}`,
  };
}
