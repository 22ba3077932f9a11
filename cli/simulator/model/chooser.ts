import { likelyRequest } from '../../../src/core/likely-request';
import type { Clock } from './clock';
import type { Fleet } from './fleet';
import type { Instance } from './instance';
import type { PolicyFunction } from './policy-function';
import { terminationOrder, type PredefinedPolicy } from './predefined-policies';
import { pick } from './selection';

export interface Choice {
  readonly chosen: readonly Instance[];
  /** An instance could have gone, and scale-in protection or the function kept them all. */
  readonly refused: boolean;
}

/** The instances that a cause is about. */
export interface Scope {
  /** The same for as long as the same members are meant. */
  readonly key: string | number;
  instances(): Iterable<Instance>;
}

interface Attempt extends Choice {
  /** Whether it would come out the same again, if Auto Scaling sees no change. */
  stands(touched: Iterable<Instance>): boolean;
}

/** Chooses who goes, for any cause: by scale-in protection, then any function, then the predefined policies. */
export class Chooser {
  /** By cause, the last attempt that found nobody. A stalled group makes the same one every 11 s, for days. */
  private readonly fruitless = new Map<string, { question: string; attempt: Attempt; touched: Set<Instance> }>();

  constructor(
    private readonly clock: Clock,
    private readonly fleet: Fleet,
    private readonly policies: readonly PredefinedPolicy[],
    private readonly policyFunction: PolicyFunction | undefined,
    private readonly skipRepeats: boolean,
  ) {}

  /** A job started or ended on this instance. */
  public touch(instance: Instance): void {
    for (const { touched } of this.fruitless.values()) touched.add(instance);
  }

  public choose(cause: string, capacity: number, scope: Scope): Choice {
    const question = `${this.fleet.version}/${capacity}/${scope.key}`;
    const last = this.fruitless.get(cause);
    if (last?.question === question && last.attempt.stands(last.touched)) {
      last.touched.clear();
      return last.attempt;
    }
    const attempt = this.attempt(cause, capacity, scope.instances());
    const isFruitless = attempt.chosen.length === 0 && this.skipRepeats;
    if (isFruitless) this.fruitless.set(cause, { question, attempt, touched: new Set() });
    else this.fruitless.delete(cause);
    return attempt;
  }

  private attempt(cause: string, capacity: number, instances: Iterable<Instance>): Attempt {
    const { fleet, policyFunction } = this;
    const candidates: Instance[] = [];
    let someAreProtected = false;
    for (const instance of instances) {
      // An instance that outweighs the surplus stays, since the group would fall under its desired capacity.
      if (instance.state !== 'InService' || instance.weight > capacity) continue;
      if (instance.protectedFromScaleIn) someAreProtected = true;
      else candidates.push(instance);
    }
    if (candidates.length === 0) return { chosen: [], refused: someAreProtected, stands: () => true };

    const order = terminationOrder(this.policies, fleet.launchSettings, this.clock.now);
    if (!policyFunction) {
      return { chosen: pick(candidates, capacity, fleet.balance, order), refused: false, stands: () => false };
    }
    const { answer, stands } = policyFunction.call(likelyRequest({
      groupName: 'simulated',
      cause,
      capacity,
      available: candidates,
      balance: fleet.balance,
      turn: fleet.launches + fleet.counted.size,
    }));
    const chosen = pick(answer, capacity, fleet.balance, order);
    return { chosen, refused: chosen.length === 0, stands };
  }
}
