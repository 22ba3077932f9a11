import { describeSignal, type Fact, type SignalSettings } from '../../src/core/signal-settings';
import type { ReadContext, SignalReader } from '../signals/reader';

interface ReadOptions {
  /** False leaves the source's reserve for protections unspent. */
  readonly protects?: boolean;
  onFact?(id: string, fact: Fact): void;
}

/** The facts of one signal in one call. Each id is read once, and a source that fails spoils only its own facts. */
export class FactReader {
  public readonly facts = new Map<string, Fact>();
  private readonly asked = new Set<string>();
  private readonly awaited = new Set<string>();

  constructor(
    public readonly signal: SignalSettings,
    public readonly protects: boolean,
    private readonly source: SignalReader<SignalSettings>,
    private readonly context: ReadContext,
  ) {}

  public async read(wanted: readonly string[], { protects = this.protects, onFact }: ReadOptions = {}): Promise<void> {
    const ids = wanted.filter((id) => !this.asked.has(id));
    if (ids.length === 0) return;
    for (const id of ids) {
      this.asked.add(id);
      this.awaited.add(id);
    }
    const failed = (error: unknown) => this.context.failed(`${describeSignal(this.signal)}: ${error}`);
    await this.source(this.signal, {
      ids,
      protects,
      put: (id, fact) => {
        if (!this.awaited.delete(id)) return;
        this.facts.set(id, fact);
        onFact?.(id, fact);
      },
      skip: (skipped) => skipped.forEach((id) => this.awaited.delete(id) && this.asked.delete(id)),
    }, { ...this.context, failed }).catch(failed);
    this.giveUp(ids);
  }

  /** What has not come by now is unavailable, even if it comes later. */
  public close(): void {
    if (this.awaited.size > 0) this.context.failed(`${describeSignal(this.signal)}: no answer in time for ${this.awaited.size} instances`);
    this.giveUp([...this.awaited]);
  }

  private giveUp(ids: readonly string[]): void {
    for (const id of ids) if (this.awaited.delete(id) && !this.facts.has(id)) this.facts.set(id, 'unavailable');
  }
}
