/** The outcome under deployed rules, by the code that the function runs. */
import { investigate, type Findings } from '../../lambda/policy/investigate';
import type { Decision } from '../../src/core/decide';
import type { PolicySettings, ProtectionSettings } from '../../src/core/policy-settings';
import { activeProtections, describeProtection, protectionCheck } from '../../src/core/protections';
import { byPreferenceThenId, ranker } from '../../src/core/ranking';
import { totalAsked, type Request } from '../../src/core/request';
import { describeSignal, type SignalSettings } from '../../src/core/signal-settings';
import type { Situation } from '../../src/core/situation';
import { counted, duration } from '../terminal';
import type { Outcome } from './outcome';
import type { Survey } from './survey';

/** Only a bound on a read that hangs: the survey has most facts already. */
const BUDGET_MS = 60_000;
const HOLDING = ['protected', 'avoided', 'over-budget', 'unavailable'];

export interface Permits {
  readonly http?: boolean;
  readonly invoke?: boolean;
}

/** Reading these does more than read AWS, so it waits for the user's word. Returns how to give it. */
export function withheld({ kind }: SignalSettings, { http, invoke }: Permits): string | undefined {
  if (kind === 'http' && !http) return 'It comes from the instances\' private addresses: add --http on a machine that reaches them.';
  if (kind === 'function' && !invoke) return 'It comes from running your function: add --invoke.';
  return undefined;
}

function describeRules({ settings, request: { cause }, now }: Situation): string[] {
  const isActive = (rule: ProtectionSettings) =>
    activeProtections({ signals: settings.signals, protect: [rule], prefer: [] }, cause, now).length > 0;
  const describe = (list: string) => (rule: ProtectionSettings) => [
    `${list}: ${describeProtection(rule, settings)}`,
    rule.maxAge ? `, up to an age of ${duration(rule.maxAge.seconds * 1000)}` : '',
    isActive(rule) ? '' : isActive({ ...rule, causes: undefined }) ? ` (not for ${cause})` : ' (not now)',
  ].join('');
  return [
    ...settings.protect.map(describe('protect')),
    ...(settings.avoid ?? []).map(describe('avoid')),
    ...settings.prefer.map(({ order, signal }) => `prefer: ${order} ${describeSignal(settings.signals[signal])}`),
    ...(settings.strictZones ? ['zoneBalance: STRICT'] : []),
    ...(settings.maxTerminating === undefined ? [] : [`maxTerminating: ${settings.maxTerminating}`]),
    ...(settings.dryRun ? ['dryRun'] : []),
  ];
}

function choiceOf({ chosen }: Decision, verdicts: Outcome['verdicts']): Outcome['choice'] {
  return { ids: chosen, isTie: verdicts.some(({ verdict }) => verdict === 'tied') };
}

/** Names each rule that holds someone, the widest first. */
function obstacleOf({ situation, decision }: Findings, verdicts: Outcome['verdicts']): string {
  const counts = new Map<string, number>();
  for (const { verdict, reason } of verdicts) {
    if (HOLDING.includes(verdict)) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  }
  const reasons = [...counts].sort((a, b) => b[1] - a[1]).map(([reason, n]) => `${reason} (${counted(n, 'instance')})`);
  if (situation.settings.strictZones) reasons.push('zoneBalance STRICT lets no other zone stand in');
  const extent = decision.chosen.length > 0 ? 'keep back some of that' : 'let no instance go';
  return `the rules ${extent}: ${reasons.join('; ') || 'no instance that may go fits the capacity that is left'}`;
}

function withoutSignals(settings: PolicySettings, unread: readonly SignalSettings[]): PolicySettings {
  const isRead = (rule: object) => !('signal' in rule && unread.includes(settings.signals[rule.signal as number]));
  const { protect, avoid, prefer } = settings;
  return { ...settings, protect: protect.filter(isRead), avoid: avoid?.filter(isRead), prefer: prefer.filter(isRead) };
}

function columnsOf({ signals }: PolicySettings, survey: Survey): Outcome['signals'] {
  const names = signals.map(describeSignal);
  return signals.map((signal, place) => ({
    name: names.indexOf(names[place]) === place ? names[place] : `${names[place]} #${place + 1}`,
    kind: signal.kind,
    facts: survey.factsOf(signal),
  }));
}

export interface RulesInput {
  readonly settings: PolicySettings;
  readonly request: Request;
  readonly survey: Survey;
  /** False if the survey ran out of time. The best-ranked are then read first, as the function reads them. */
  readonly everyone: boolean;
  readonly permits: Permits;
}

export async function byRules({ settings, request, survey, everyone, permits }: RulesInput): Promise<Outcome> {
  const ask = (rules: PolicySettings) => investigate(rules, request, {
    aws: survey.session.sendForReaders(),
    budgetMs: BUDGET_MS,
    everyone,
    read: async (signal, ...rest) => (withheld(signal, permits) ? undefined : survey.reader(signal, ...rest)),
  });
  const findings = await ask(settings);
  const { situation, decision, errors } = findings;
  const rankOf = ranker(situation);
  const verdicts = decision.verdicts().map((one) => ({ ...one, ...rankOf(one.id) })).sort(byPreferenceThenId);

  const hasUnavailable = (read?: ReadonlyMap<string, unknown>) => [...read?.values() ?? []].includes('unavailable');
  const { facts, spot } = situation;
  const leftOut = settings.signals.filter((signal, n) => withheld(signal, permits) && hasUnavailable(facts[n]));
  const hasFailed = errors.length > 0 || [...facts, spot].some(hasUnavailable);
  const isUnranked = settings.prefer.some(({ signal }) => request.candidates.some(({ id }) => !facts[signal].has(id)));
  const isOpen = !everyone && (isUnranked || decision.pending().length > 0);

  let choice = choiceOf(decision, verdicts);
  let proviso = hasFailed ? 'Some facts could not be read from here. If the function cannot read them either:' : undefined;
  if (leftOut.length > 0) {
    const { decision: byTheRest } = await ask(withoutSignals(settings, leftOut));
    choice = choiceOf(byTheRest, byTheRest.verdicts());
    proviso = `Who may go depends on ${leftOut.map(describeSignal).join(' and ')}. By the other rules alone:`;
  } else if (isOpen) {
    proviso ??= 'Not every instance could be read in time. By those that were:';
  }

  const isHeld = decision.short && !settings.dryRun;
  const isPartial = !decision.short && !choice?.isTie && decision.chosen.length < totalAsked(request);
  const signals = columnsOf(settings, survey);
  return {
    answer: leftOut.length > 0 ? undefined : decision.answer,
    result: proviso ? 'unknown' : isHeld ? 'held' : 'goes',
    choice,
    proviso,
    obstacle: isHeld && !proviso ? obstacleOf(findings, verdicts) : undefined,
    verdicts,
    holdOf: (id) => {
      const hold = protectionCheck({ ...situation, facts: signals.map((column) => column.facts) })(id);
      return hold?.unread ? undefined : hold?.reason;
    },
    signals,
    rules: describeRules(situation),
    errors: [
      ...leftOut.map((signal) => `${describeSignal(signal)} was not read. ${withheld(signal, permits)}`),
      ...errors.map((error) => `The group or its stack could not be read (${error}). Check your permissions, and try again.`),
    ],
    remarks: [
      isPartial && 'Auto Scaling asks again for any capacity that is left.',
      isHeld && 'Auto Scaling asks again about every 11 s.',
      !everyone && `AWS's rate limits left some facts unread, shown as "-". They ${isOpen ? 'could' : 'cannot'} change this answer.`,
      situation.deleting && 'CloudFormation is deleting the group, so the protections are lifted.',
      settings.dryRun && 'This is a dry run: the function returns every candidate, and the fallback policies choose.',
    ].filter((remark) => typeof remark === 'string'),
  };
}
