/** Whether the protections hold one instance, and why. */
import type { PolicySettings, ProtectionSettings } from './policy-settings';
import { CAUSES } from './request';
import { describeSignal } from './signal-settings';
import type { Situation } from './situation';
import { describeWindow, isOpen } from './window';

export interface Hold {
  readonly verdict: 'protected' | 'unavailable' | 'not-examined';
  readonly reason: string;
  /** Some protection was not read in this call, and reading it could change the verdict. */
  readonly unread?: boolean;
}

export const NOT_EXAMINED: Hold = { verdict: 'not-examined', reason: 'not examined', unread: true };
const HELD_BEFORE: Hold = { verdict: 'protected', reason: 'protected in a recent call, not read again', unread: true };

function appliesTo({ causes }: ProtectionSettings, cause: string): boolean {
  return !causes || !CAUSES.includes(cause) || causes.includes(cause) || (cause === 'REBALANCE' && causes.includes('SCALE_IN'));
}

/** The protections that can hold anyone for this cause at this time. */
export function activeProtections(settings: PolicySettings, cause: string, now: number): ProtectionSettings[] {
  return settings.protect.filter((rule) => appliesTo(rule, cause) && (!('window' in rule) || isOpen(rule.window, now) === (rule.test === 'during')));
}

/** The places in `settings.signals` that these protections read. */
export function signalsOf(rules: readonly ProtectionSettings[]): number[] {
  return [...new Set(rules.flatMap((rule) => [...('signal' in rule ? [rule.signal] : []), ...(rule.maxAge ? [rule.maxAge.signal] : [])]))];
}

export function describeProtection(rule: ProtectionSettings, settings: PolicySettings): string {
  if ('window' in rule) return `${rule.test} ${describeWindow(rule.window)}`;
  const signal = settings.signals[rule.signal];
  if (signal.kind === 'hold') return describeSignal(signal);
  if (signal.kind === 'age') return `${rule.test === 'below' ? 'younger' : 'older'} than ${rule.limit} s`;
  return `${describeSignal(signal)} ${rule.test} ${rule.limit}`;
}

function ruleCheck(rule: ProtectionSettings, { settings, facts }: Situation): (id: string) => Hold | undefined {
  const name = describeProtection(rule, settings);
  const matches: Hold = { verdict: 'protected', reason: name };
  const missing: Hold = { verdict: 'protected', reason: `${name}: no value` };
  const unavailable: Hold = { verdict: 'unavailable', reason: `${name}: could not be read` };

  const test = (id: string): Hold | undefined => {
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

/** Returns what holds an instance, or undefined if every protection was read and none does. */
export function protectionCheck(situation: Situation): (id: string) => Hold | undefined {
  const { settings, request, now, deleting, heldBefore } = situation;
  const checks = deleting ? [] : activeProtections(settings, request.cause, now).map((rule) => ruleCheck(rule, situation));
  return (id) => {
    let doubt: Hold | undefined;
    for (const check of checks) {
      const hold = check(id);
      if (hold?.verdict === 'protected') return hold;
      if (hold && doubt?.verdict !== 'unavailable') doubt = hold;
    }
    return doubt === NOT_EXAMINED && heldBefore?.has(id) ? HELD_BEFORE : doubt;
  };
}
