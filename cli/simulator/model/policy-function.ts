import { decide } from '../../../src/core/decide';
import { mayReachMembers } from '../../../src/core/members';
import type { PolicySettings } from '../../../src/core/policy-settings';
import { activeProtections, protectionCheck, signalsOf } from '../../../src/core/protections';
import type { Ask, Request } from '../../../src/core/request';
import type { Fact } from '../../../src/core/signal-settings';
import type { Situation } from '../../../src/core/situation';
import { SECOND } from '../time';
import type { Clock } from './clock';
import type { Fleet } from './fleet';
import type { Instance } from './instance';
import type { Signals } from './signals';

/** Facts that are worked out when the decision asks for them. */
class FactsOnDemand extends Map<string, Fact> {
  constructor(private readonly fleet: Fleet, private readonly read: (instance: Instance) => Fact) {
    super();
  }

  public get(id: string): Fact {
    return this.read(this.fleet.byId.get(id)!);
  }

  public has(): boolean {
    return true;
  }
}

/** The real decision, with every fact read in time. */
export class PolicyFunction {
  public calls = 0;

  constructor(private readonly clock: Clock, private readonly fleet: Fleet, private readonly signals: Signals, private readonly settings: PolicySettings) {}

  /**
   * `stands` tells whether an empty answer would be given again to the same request about the same members, where `touched` are
   * the instances on which a job has started or ended since. Only a protection that lifts can change such an answer: preferences cannot.
   */
  public call(cause: string, asked: Ask[], offered: Instance[]): { answer: Instance[]; stands(touched: Iterable<Instance>): boolean } {
    this.calls++;
    const request: Request = { groupName: 'simulated', cause, asked, candidates: offered, hasMore: false, ignored: 0 };
    const situation = { ...this.situation(request), members: [...this.fleet.byId.values()] };
    const answer = decide(situation).answer.map((id) => this.fleet.byId.get(id)!);
    if (answer.length > 0) return { answer, stands: () => false };

    const inReach = new Set(mayReachMembers(situation) ? this.fleet.counted : offered);
    const tagged = [...new Map([...inReach].map((instance) => [instance.tags, instance])).values()];
    const [outlook, until] = [this.outlook(cause, tagged), this.nextAgeLimit(inReach)];
    return {
      answer,
      stands: (touched) => {
        if (this.clock.now >= until || this.outlook(cause, tagged) !== outlook) return false;
        const holdOf = protectionCheck(this.situation(request));
        return [...touched].every((instance) => !inReach.has(instance) || holdOf(instance.id));
      },
    };
  }

  private situation(request: Request): Situation {
    const { settings, fleet, signals } = this;
    const facts = settings.signals.map((signal) => new FactsOnDemand(fleet, signals.reader(signal)));
    return { settings, request, facts, now: this.clock.now, spot: new FactsOnDemand(fleet, signals.reader({ kind: 'spot' })) };
  }

  /** All but age that changes with the clock alone: open windows, new datapoints, and holds that expire. `tagged` has one instance for each set of tags. */
  private outlook(cause: string, tagged: readonly Instance[]): string {
    const { settings, signals } = this;
    const rules = activeProtections(settings, cause, this.clock.now);
    const readings = signalsOf(rules).map((place) => settings.signals[place]).map((signal) => {
      if (signal.kind === 'metric') return signals.newestDatapoint(signal);
      return signal.kind === 'hold' ? tagged.map(signals.reader(signal)) : '';
    });
    return `${rules.map((rule) => settings.protect.indexOf(rule))}/${readings}`;
  }

  /** When an instance next reaches an age that a protection names. */
  private nextAgeLimit(instances: Iterable<Instance>): number {
    const { protect, signals } = this.settings;
    const limits = protect.flatMap((rule) => [...('signal' in rule && signals[rule.signal].kind === 'age' ? [rule.limit] : []), ...(rule.maxAge ? [rule.maxAge.seconds] : [])]);
    let next = Infinity;
    for (const limit of limits) {
      for (const { launchedAt } of instances) {
        const time = launchedAt + limit * SECOND;
        if (time >= this.clock.now) next = Math.min(next, time);
      }
    }
    return next;
  }
}
