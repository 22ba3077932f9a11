/** Whether the protections hold one instance, and why. */
import type { PolicySettings, ProtectionSettings } from './policy-settings';
import { CAUSES } from './request';
import { describeSignal } from './signal-settings';
import type { Situation } from './situation';
import { describeWindow, isOpen } from './window';

export interface Hold {
  /** `avoided`: a rule of `avoid` matches, and no rule of `protect` is known to. */
  readonly verdict: 'protected' | 'avoided' | 'unavailable' | 'not-examined';
  readonly reason: string;
  /** Some protection was not read in this call, and reading it could change the verdict. */
  readonly unread?: boolean;
}

/** What holds an instance; undefined if every rule was read and none does. */
export type HoldCheck = (id: string) => Hold | undefined;

/** A rule is known to hold the instance, as opposed to one that could not be checked. */
export const isCertain = ({ verdict }: Hold) => verdict === 'protected' || verdict === 'avoided';

export const NOT_EXAMINED: Hold = { verdict: 'not-examined', reason: 'not examined', unread: true };
const HELD_BEFORE: Hold = { verdict: 'protected', reason: 'protected in a recent call, not read again', unread: true };

/** A cause that AWS adds later meets every rule, and a rebalance ends in a scale-in. */
function appliesTo({ causes }: ProtectionSettings, cause: string): boolean {
  if (!causes || !CAUSES.includes(cause)) return true;
  return causes.includes(cause) || (cause === 'REBALANCE' && causes.includes('SCALE_IN'));
}

/** The rules of `protect`, and then of `avoid`, that can hold anyone for this cause at this time. */
export function activeProtections(settings: PolicySettings, cause: string, now: number): ProtectionSettings[] {
  const isDue = (rule: ProtectionSettings) =>
    !('window' in rule) || isOpen(rule.window, now) === (rule.test === 'during');
  return settings.protect.concat(settings.avoid ?? []).filter((rule) => appliesTo(rule, cause) && isDue(rule));
}

/** The places in `settings.signals` that these protections read. */
export function signalsOf(rules: readonly ProtectionSettings[]): number[] {
  const places = rules.flatMap((rule) => ['signal' in rule ? rule.signal : undefined, rule.maxAge?.signal]);
  return [...new Set(places)].filter((place) => place !== undefined);
}

/** The highest limit that these protections put on a signal. To them, all values above it are alike. */
export function highestLimit(rules: readonly ProtectionSettings[], place: number): number {
  return Math.max(...rules.map((rule) => ('signal' in rule && rule.signal === place ? rule.limit : -Infinity)));
}

export function describeProtection(rule: ProtectionSettings, settings: PolicySettings): string {
  if ('window' in rule) return `${rule.test} ${describeWindow(rule.window)}`;
  const signal = settings.signals[rule.signal];
  if (signal.kind === 'hold') return describeSignal(signal);
  if (signal.kind === 'age') return `${rule.test === 'below' ? 'younger' : 'older'} than ${rule.limit} s`;
  return `${describeSignal(signal)} ${rule.test} ${rule.limit}`;
}

function ruleCheck(rule: ProtectionSettings, { settings, facts }: Situation): HoldCheck {
  const verdict = settings.protect.includes(rule) ? 'protected' : 'avoided';
  const name = `${verdict === 'avoided' ? 'avoid: ' : ''}${describeProtection(rule, settings)}`;
  const matches: Hold = { verdict, reason: name };
  const missing: Hold = { verdict, reason: `${name}: no value` };
  const unavailable: Hold = { verdict: 'unavailable', reason: `${name}: could not be read` };

  const test: HoldCheck = (id) => {
    if ('window' in rule) return matches;
    const fact = facts[rule.signal].get(id);
    if (fact === undefined) return NOT_EXAMINED;
    if (fact === 'missing') return missing;
    if (fact === 'unavailable') return unavailable;
    return (rule.test === 'above' ? fact <= rule.limit : fact >= rule.limit) ? undefined : matches;
  };
  const { maxAge } = rule;
  if (!maxAge) return test;
  return (id) => {
    const hold = test(id);
    const age = facts[maxAge.signal].get(id);
    if (!hold || (typeof age === 'number' && age > maxAge.seconds)) return undefined;
    if (age === undefined) return NOT_EXAMINED;
    return age === 'unavailable' ? unavailable : hold;
  };
}

export function protectionCheck(situation: Situation): HoldCheck {
  const { settings, request, now, deleting, heldBefore } = situation;
  const rules = deleting ? [] : activeProtections(settings, request.cause, now);
  const checks = rules.map((rule) => ruleCheck(rule, situation));
  return (id) => {
    let doubt: Hold | undefined;
    for (const check of checks) {
      const hold = check(id);
      if (hold && isCertain(hold)) return hold;
      if (hold && doubt?.verdict !== 'unavailable') doubt = hold;
    }
    return doubt === NOT_EXAMINED && heldBefore?.has(id) ? HELD_BEFORE : doubt;
  };
}
