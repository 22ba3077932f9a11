/** Turns what a test says of its instances into the facts that the policy function would have read. */
import { isDeepStrictEqual } from 'node:util';
import type { Construct } from 'constructs';
import { describeSignal, SIGNAL_TRAITS, type Fact, type SignalSettings } from '../core/signal-settings';
import type { Facts } from '../core/situation';
import { holdFact, tagFact } from '../core/tags';
import { fail } from '../private/errors';
import type { Group } from '../private/group';
import type { Signal } from '../signals/signal';
import type { InstanceFacts } from './props';

/** As the function gets them, so that a field that is undefined equals one that is absent. */
const asDeployed = (settings: SignalSettings): object => JSON.parse(JSON.stringify(settings));

/** @internal */
export class FactMaker {
  private readonly settingsBySignal = new Map<Signal, SignalSettings>();

  constructor(
    private readonly policy: Construct,
    private readonly group: Group,
    private readonly signals: readonly SignalSettings[],
  ) {}

  /** `now` is in milliseconds since the epoch. */
  public factsOf(instances: readonly InstanceFacts[], now: number): Facts {
    const facts = this.signals.map(() => new Map<string, Fact>());
    for (const instance of instances) {
      const given = this.givenFacts(instance);
      this.signals.forEach((signal, place) =>
        facts[place].set(instance.instanceId, given.get(signal) ?? this.impliedFact(signal, instance, now)));
    }
    return facts;
  }

  private givenFacts({ instanceId, signals = [], unavailableSignals = [], age }: InstanceFacts) {
    const given = new Map<SignalSettings, Fact>();
    const give = (signal: SignalSettings, fact: Fact) => {
      if (given.has(signal)) fail(this.policy, `instance ${instanceId} is given ${describeSignal(signal)} twice. Give it once.`);
      given.set(signal, fact);
    };
    for (const { signal, value } of signals) {
      const [match] = this.matching(signal, instanceId, false);
      if (!Number.isFinite(value)) {
        fail(this.policy, `${describeSignal(match)} of instance ${instanceId} is ${value}, but must be a finite number. For no value, leave the signal out.`);
      }
      if (match.kind === 'age' && age) give(match, age.toSeconds({ integral: false }));
      give(match, value);
    }
    for (const signal of unavailableSignals) {
      for (const match of this.matching(signal, instanceId, true)) give(match, 'unavailable');
    }
    return given;
  }

  private impliedFact(signal: SignalSettings, { instanceId, age, tags = {} }: InstanceFacts, now: number): Fact {
    const tagList = () => Object.entries(tags).map(([key, value]) => ({ key, value }));
    if (signal.kind === 'hold') return holdFact(signal, tagList(), now);
    if (signal.kind === 'tag') return tagFact(signal, tagList());
    if (signal.kind === 'age') {
      return age?.toSeconds({ integral: false })
        ?? fail(this.policy, `a rule reads the age, and instance ${instanceId} has none. Give it an age.`);
    }
    return ('ifMissing' in signal ? signal.ifMissing : undefined) ?? SIGNAL_TRAITS[signal.kind].withoutData;
  }

  /** The policy's signals that a test means by this one. There is at least one. */
  private matching(signal: Signal, instanceId: string, includesHolds: boolean): SignalSettings[] {
    const wanted = this.settingsOf(signal, instanceId);
    const isHoldOnTag = (own: SignalSettings) => wanted.kind === 'tag' && own.kind === 'hold' && own.key === wanted.key;
    const matches = this.signals.filter((own) =>
      isDeepStrictEqual(asDeployed(own), asDeployed(wanted)) || (includesHolds && isHoldOnTag(own)));
    if (matches.length > 0) return matches;

    const name = describeSignal(wanted);
    const namesake = this.signals.find((own) => describeSignal(own) === name);
    const hint = namesake
      ? `The rules read it with another ${differences(namesake, wanted).join(' and ')}. Give the signal the same settings.`
      : `The rules read ${this.signals.map(describeSignal).join(', ') || 'no signal'}.`;
    return fail(this.policy, `instance ${instanceId} is given the signal ${name}, which no rule reads. ${hint}`);
  }

  private settingsOf(signal: Signal, instanceId: string): SignalSettings {
    if (typeof signal?._settings !== 'function') {
      fail(this.policy, `a signal of instance ${instanceId} is ${signal}, but must come from a method of Signal.`);
    }
    const context = { scope: this.policy, group: this.group };
    return this.settingsBySignal.getOrInsertComputed(signal, () => signal._settings(context));
  }
}

function differences(a: SignalSettings, b: SignalSettings): string[] {
  const [first, second] = [a, b].map((settings) => new Map(Object.entries(asDeployed(settings))));
  const fields = new Set([...first.keys(), ...second.keys()]);
  return [...fields].filter((field) => !isDeepStrictEqual(first.get(field), second.get(field)));
}
