/**
 * What lets repeated calls make progress on a fleet too large to read in one.
 * It decides the order of reading and can rank or hold an instance, but never releases one.
 */
import type { Store } from '../signals/reader';

const KEPT_MS = 5 * 60_000;

/** A value by instance id from the last few minutes. */
export class Recollection<Value> {
  private readonly kept: Map<string, { value: Value; at: number }>;

  constructor(warm: Store, name: string, private readonly now: number) {
    this.kept = warm.get(name, () => new Map());
    for (const [id, { at }] of this.kept) if (at > now || now - at > KEPT_MS) this.kept.delete(id);
  }

  public get size(): number {
    return this.kept.size;
  }

  public has(id: string): boolean {
    return this.kept.has(id);
  }

  public set(id: string, value: Value | undefined): void {
    if (value === undefined) this.kept.delete(id);
    else this.kept.set(id, { value, at: this.now });
  }

  public forEach(visit: (id: string, value: Value, secondsAgo: number) => void): void {
    this.kept.forEach(({ value, at }, id) => visit(id, value, (this.now - at) / 1000));
  }

  /** Those never read first, in their given order, then the rest from the longest ago. */
  public stalestFirst(ids: readonly string[]): string[] {
    const known = ids.filter((id) => this.kept.has(id)).sort((a, b) => this.kept.get(a)!.at - this.kept.get(b)!.at);
    return ids.filter((id) => !this.kept.has(id)).concat(known);
  }
}
