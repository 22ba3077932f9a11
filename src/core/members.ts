/** What the decision takes from the live group. */
import { ON_DEMAND, SPOT, type Candidate } from './request';
import type { Member, Situation } from './situation';

/** The market of a member whose purchase option is not known, which no request asks for. */
export const UNKNOWN_MARKET = '?';

// A retained instance waits for a person, and Auto Scaling itself no longer counts it.
const LEAVING = /^(Terminating|Warmed:Pending)(?!:Retained)/;

export function isAvailable(member: Member): boolean {
  return member.state === 'InService' && member.healthy && !member.protectedFromScaleIn;
}

/** Whether another zone may give what the zone that was asked cannot. */
export function mayMove({ settings, request }: Pick<Situation, 'settings' | 'request'>): boolean {
  return !settings.strictZones && request.cause !== 'REBALANCE';
}

/** Whether members that were not offered may go. Only a rule that holds candidates is a reason to look for them. */
export function mayReachMembers(situation: Pick<Situation, 'settings' | 'request'>): boolean {
  const { settings, request } = situation;
  const hasRules = settings.protect.length > 0 || settings.avoid !== undefined;
  return hasRules && mayMove(situation) && request.cause === 'SCALE_IN' && !request.hasMore;
}

/** Members that were not offered and may stand in for those that were. */
export function otherMembers(situation: Situation): Candidate[] {
  const { request, members, spot } = situation;
  if (!members || !mayReachMembers(situation)) return [];
  const seen = new Set(request.candidates.map(({ id }) => id));
  const others = members.filter((member) => isAvailable(member) && !seen.has(member.id) && seen.add(member.id));
  return others.map(({ id, zone, type }) => {
    const fact = spot?.get(id);
    return { id, zone, type, market: fact === 1 ? SPOT : fact === 0 ? ON_DEMAND : UNKNOWN_MARKET };
  });
}

/** Undefined where the group declares no weights. */
export function weigher({ settings: { weights }, members }: Situation): ((candidate: Candidate) => number) | undefined {
  if (!weights) return undefined;
  const live = weights === 'live';
  const byId = () => members?.flatMap(({ id, weight }) => (weight ? [[id, weight] as const] : []));
  const table = new Map(live ? byId() : Object.entries(weights));
  return table.size === 0 ? undefined : ({ id, type }) => Math.max(1, Number(table.get(live ? id : type)) || 1);
}

/** What is left of `maxTerminating`; undefined where there is no limit. */
export function budgetLeft({ settings: { maxTerminating }, members, deleting }: Situation): number | undefined {
  if (maxTerminating === undefined || deleting) return undefined;
  if (!members) return 0;
  return Math.max(0, Math.floor(maxTerminating) - members.filter(({ state }) => LEAVING.test(state)).length) || 0;
}
