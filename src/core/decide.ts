import { budgetLeft, mayReachMembers } from './members';
import type { Entry } from './pool';
import { isCertain, protectionCheck, type Hold, type HoldCheck } from './protections';
import type { Candidate } from './request';
import { select, type Selection } from './selection';
import type { Situation } from './situation';

/**
 * - `chosen`: in the answer, and goes.
 * - `tied`: in the answer with its equals; the fallback policies pick among them.
 * - `not-needed`: may go, but others go first.
 * - `over-budget`: would go but for `maxTerminating`.
 */
export type VerdictKind = 'chosen' | 'tied' | 'not-needed' | 'over-budget' | Hold['verdict'];

export interface Verdict extends Candidate {
  readonly offered: boolean;
  readonly verdict: VerdictKind;
  readonly reason: string;
}

export interface Decision {
  /** The ids to return to Auto Scaling. In a dry run, every candidate. */
  readonly answer: string[];
  /** The ids that the rules chose, best first. */
  readonly chosen: string[];
  /** One for each candidate, then for each other member that a shortfall reached. Made on demand. */
  verdicts(): Verdict[];
  /** The rules keep back some of the capacity that was asked for. */
  readonly short: boolean;
  /** Capacity that may move to other members, and that no eligible instance covers. */
  readonly unplaced: number;
  /** Instances whose unread protections could still change the answer, most urgent first. Made on demand. */
  pending(): string[];
}

/** Who goes, and a verdict with a reason for everyone. Pure. */
export function decide(situation: Situation): Decision {
  const { settings, request } = situation;
  const budget = budgetLeft(situation);
  const holdOf = protectionCheck(situation);
  let selection = select(situation, holdOf, budget !== undefined);
  if (selection.wanted.length === 0 && settings.avoid && request.cause !== 'REBALANCE') {
    selection = lastResort(situation, selection, budget !== undefined);
  }

  const chosen = selection.wanted.slice(0, budget).map(({ id }) => id);
  return {
    answer: settings.dryRun ? request.candidates.map(({ id }) => id) : chosen,
    chosen,
    short: selection.short || chosen.length < selection.wanted.length,
    unplaced: selection.unplaced,
    pending: () => selection.pending().map(({ id }) => id),
    verdicts: () => verdictsOf(situation, selection, chosen.length, holdOf),
  };
}

/** Nobody can go while `avoid` protects. Selects without it, but only if it is certain that nobody else could go. */
function lastResort(situation: Situation, avoiding: Selection, limitsCount: boolean): Selection {
  const protectedBy = protectionCheck({ ...situation, settings: { ...situation.settings, avoid: undefined } });
  const holdOf = ({ id, hold }: Entry) => (hold?.verdict === 'avoided' ? protectedBy(id) : hold);
  const isInDoubt = (entry: Entry) => {
    const hold = holdOf(entry);
    return hold !== undefined && (!isCertain(hold) || (hold.unread && !situation.readsInTurns));
  };
  const lacksMembers = avoiding.unplaced > 0 && mayReachMembers(situation) && !situation.members;
  const pending = () => [...new Set(avoiding.pending().concat(avoiding.entries.filter((e) => holdOf(e)?.unread)))];

  if (lacksMembers || avoiding.entries.some(isInDoubt)) return { ...avoiding, pending };
  return { ...select(situation, protectedBy, limitsCount), pending };
}

function verdictsOf(situation: Situation, selection: Selection, chosenCount: number, holdOf: HoldCheck): Verdict[] {
  const { settings, members } = situation;
  const reasons = {
    chosen: settings.prefer.length > 0 ? 'best-ranked of those that may go' : 'nothing protects it',
    tied: 'tied for best; the fallback policies choose',
    'not-needed': 'may go, but is not needed now',
    'over-budget': members
      ? `maxTerminating ${settings.maxTerminating} is used up`
      : 'maxTerminating: the group could not be read',
  };
  const named = selection.tied ? 'tied' : 'chosen';

  const judge = (entry: Entry): Pick<Verdict, 'verdict' | 'reason'> => {
    if (entry.hold) return entry.hold;
    const verdict = entry.place < 0 ? 'not-needed' : entry.place < chosenCount ? named : 'over-budget';
    const avoided = settings.avoid && holdOf(entry.id);
    if (!avoided || verdict === 'over-budget') return { verdict, reason: reasons[verdict] };
    return verdict === 'not-needed' ? avoided : { verdict, reason: `${avoided.reason}, but no other instance can go` };
  };
  return selection.entries.map((entry) => {
    const { id, zone, market, type, offered } = entry;
    const { verdict, reason } = judge(entry);
    return { id, zone, market, type, offered, verdict, reason };
  });
}
