/**
 * What a warm function keeps, so that repeated calls make progress where one call cannot read everything.
 * It sets the order of reading, and it can rank or hold an instance. It never releases one.
 */
import type { Member } from '../../src/core/situation';
import type { Store } from '../signals/reader';

const KEPT_MS = 5 * 60_000;

/** A value for each instance that recent calls have read. It is dropped after five minutes, unless it is renewed. */
export class RecentValues<Value> {
  private readonly kept: Map<string, { value: Value; readAt: number; renewedAt: number }>;

  constructor(warm: Store, name: string, private readonly now: number) {
    this.kept = warm.get(name, () => new Map());
    for (const [id, { renewedAt }] of this.kept) if (renewedAt > now || now - renewedAt > KEPT_MS) this.kept.delete(id);
  }

  public get size(): number {
    return this.kept.size;
  }

  public get(id: string): Value | undefined {
    return this.kept.get(id)?.value;
  }

  public set(id: string, value: Value): void {
    this.kept.set(id, { value, readAt: this.now, renewedAt: this.now });
  }

  public delete(id: string): void {
    this.kept.delete(id);
  }

  /** Keeps the values of these instances for five minutes more. */
  public renew(instances: ReadonlyArray<{ readonly id: string }>): void {
    for (const { id } of instances) {
      const entry = this.kept.get(id);
      if (entry) entry.renewedAt = this.now;
    }
  }

  public forEach(visit: (id: string, value: Value, secondsAgo: number) => void): void {
    this.kept.forEach(({ value, readAt }, id) => visit(id, value, (this.now - readAt) / 1000));
  }

  /** Those never read come first, in their given order. The rest follow, from the one read longest ago. */
  public stalestFirst(ids: readonly string[]): string[] {
    const readAt = (id: string) => this.kept.get(id)!.readAt;
    const known = ids.filter((id) => this.kept.has(id)).sort((a, b) => readAt(a) - readAt(b));
    return ids.filter((id) => !this.kept.has(id)).concat(known);
  }
}

/** What a call that named nobody leaves for the next one. */
export interface Leftover {
  /** The instances that it still had to read, most urgent first. */
  readonly pending: readonly string[];
  /** It had to look beyond the candidates. These are the group's members as last read, if they ever were. */
  readonly members?: readonly Member[];
}

/** The memory of calls for one group and one cause. */
export class CallMemory {
  /** The instances that have had their turn to be read, and whether a rule held each. */
  public readonly turns: RecentValues<boolean>;
  /** Absent if the last call named somebody. */
  public readonly leftover?: Leftover;
  private readonly last: { leftover?: Leftover; at: number };

  constructor(warm: Store, name: string, private readonly now: number) {
    this.turns = new RecentValues(warm, `turns ${name}`, now);
    this.last = warm.get(`last call ${name}`, () => ({ at: now }));
    if (Math.abs(now - this.last.at) <= KEPT_MS) this.leftover = this.last.leftover;
  }

  public leave(leftover: Leftover | undefined): void {
    Object.assign(this.last, { leftover, at: this.now });
  }
}
