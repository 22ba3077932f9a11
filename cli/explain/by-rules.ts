/** The outcome under deployed rules, by the code that the function runs. */
import type { AwsConfig } from '../../lambda/aws/light-client';
import { investigate, type Findings } from '../../lambda/policy/investigate';
import type { PolicySettings } from '../../src/core/policy-settings';
import { activeProtections, describeProtection } from '../../src/core/protections';
import { byPreferenceThenId, ranker } from '../../src/core/ranking';
import { totalAsked, type Request } from '../../src/core/request';
import { describeSignal, type SignalSettings } from '../../src/core/signal-settings';
import { counted, duration, someOf } from '../terminal';
import type { Outcome } from './outcome';
import type { Survey } from './survey';

/** Only a bound on a read that hangs: the survey has most facts already. */
const BUDGET_MS = 60_000;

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

function describeRules({ settings, request: { cause }, now }: Findings['situation']): string[] {
  const active = activeProtections(settings, cause, now);
  return [
    ...settings.protect.map((rule) => [
      `protect: ${describeProtection(rule, settings)}`,
      rule.maxAge ? `, up to an age of ${duration(rule.maxAge.seconds * 1000)}` : '',
      active.includes(rule) ? '' : activeProtections({ ...settings, protect: [{ ...rule, causes: undefined }] }, cause, now).length > 0 ? ` (not for ${cause})` : ' (not now)',
    ].join('')),
    ...settings.prefer.map(({ order, signal }) => `prefer: ${order} ${describeSignal(settings.signals[signal])}`),
    ...(settings.strictZones ? ['zoneBalance: STRICT'] : []),
    ...(settings.maxTerminating === undefined ? [] : [`maxTerminating: ${settings.maxTerminating}`]),
    ...(settings.dryRun ? ['dryRun'] : []),
  ];
}

function describeChoice({ decision, situation: { request } }: Findings, fallbacks: readonly string[]): string {
  const { chosen, short } = decision;
  if (chosen.length === 0) return totalAsked(request) > 0 ? 'Nobody would go. Auto Scaling would ask again about every 11 s.' : 'Nobody would go.';
  const rest = short ? ' The rules keep back the rest of what is asked.' : '';
  if (decision.verdicts().some(({ verdict }) => verdict === 'tied')) {
    return `${counted(chosen.length, 'instance')} tie for best, and ${fallbacks.join(', then ') || 'Default'} would choose among them: ${someOf(chosen)}.${rest}`;
  }
  return `Would go: ${someOf(chosen, 10)}.${rest || (chosen.length < totalAsked(request) ? ' Auto Scaling asks again for any capacity that is left.' : '')}`;
}

export interface RulesInput {
  readonly settings: PolicySettings;
  readonly request: Request;
  readonly aws: AwsConfig;
  readonly survey: Survey;
  /** False if the survey ran out of time. The best-ranked are then read first, as the function reads them. */
  readonly everyone: boolean;
  readonly permits: Permits;
  readonly fallbacks: readonly string[];
}

export async function byRules({ settings, request, aws, survey, everyone, permits, fallbacks }: RulesInput): Promise<Outcome> {
  const ask = (rules: PolicySettings) => investigate(rules, request, {
    aws,
    budgetMs: BUDGET_MS,
    everyone,
    source: async (signal, reading, context) => (withheld(signal, permits) ? undefined : survey.source(signal, reading, context)),
  });
  const findings = await ask(settings);
  const { situation, decision, errors } = findings;
  const isUnread = [...situation.facts, situation.spot].map((facts) => [...facts?.values() ?? []].includes('unavailable'));
  const left = settings.signals.filter((signal, place) => isUnread[place] && withheld(signal, permits));

  let summary = [describeChoice(findings, fallbacks)];
  if (left.length > 0) {
    const isRead = (rule: object) => !('signal' in rule && left.includes(settings.signals[rule.signal as number]));
    const without = await ask({ ...settings, protect: settings.protect.filter(isRead), prefer: settings.prefer.filter(isRead) });
    summary = [`Who would go depends on ${left.map(describeSignal).join(' and ')}. By the other rules alone:`, describeChoice(without, fallbacks)];
  } else if (isUnread.includes(true) || errors.length > 0) {
    summary.unshift('Some facts could not be read from here. If the function cannot read them either:');
  }
  const isUnranked = settings.prefer.some(({ signal }) => request.candidates.some(({ id }) => !situation.facts[signal].has(id)));
  const isOpen = !everyone && (isUnranked || decision.pending().length > 0);
  if (!everyone) summary.push(`AWS's rate limits left some facts unread, shown as "-". They ${isOpen ? 'could' : 'cannot'} change this answer.`);
  if (situation.deleting) summary.push('CloudFormation is deleting the group, so the protections are lifted.');
  if (settings.dryRun) summary.push('This is a dry run: the function returns every candidate, and the fallback policies choose.');

  const names = settings.signals.map(describeSignal);
  const rankOf = ranker(situation);
  const isUnknown = isUnread.includes(true) || errors.length > 0 || isOpen;
  return {
    answer: left.length > 0 ? undefined : decision.answer,
    result: isUnknown ? 'unknown' : decision.short && !settings.dryRun ? 'held' : 'goes',
    verdicts: decision.verdicts().map((verdict) => ({ ...verdict, ...rankOf(verdict.id) })).sort(byPreferenceThenId),
    signals: settings.signals.map((signal, place) => ({
      name: names.indexOf(names[place]) === place ? names[place] : `${names[place]} #${place + 1}`,
      kind: signal.kind,
      facts: survey.factsOf(signal),
    })),
    rules: describeRules(situation),
    errors: [
      ...left.map((signal) => `${describeSignal(signal)} was not read. ${withheld(signal, permits)}`),
      ...errors.map((error) => `The group or its stack could not be read (${error}). Check your permissions, and try again.`),
    ],
    summary,
  };
}
