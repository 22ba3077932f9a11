import { describeSignal, type Fact, type SignalSettings } from '../../src/core/signal-settings';
import type { ReadContext, Reading, SignalReader } from '../signals/reader';

interface ReadOptions {
  /** False for a read that only ranks, which leaves part of each rate limit to the protections. */
  readonly protects?: boolean;
  onFact?(id: string, fact: Fact): void;
}

/** The facts of one signal in one call. Each id is read once, and a reader that fails spoils only its own facts. */
export class FactReader {
  public readonly facts = new Map<string, Fact>();
  /** Rises whenever `facts` changes. */
  public changes = 0;
  /** Some ids were left for a later call, to spare a rate limit. */
  public hasSkipped = false;
  private readonly asked = new Set<string>();
  private readonly awaited = new Set<string>();
  private hasAnswered = false;

  constructor(
    public readonly signal: SignalSettings,
    public readonly protects: boolean,
    private readonly reader: SignalReader<SignalSettings>,
    private readonly context: ReadContext,
    private readonly precision: Pick<Reading, 'exactUpTo' | 'onlyProtects'> = {},
  ) {}

  public async read(wanted: readonly string[], { protects = this.protects, onFact }: ReadOptions = {}): Promise<void> {
    const ids = wanted.filter((id) => !this.asked.has(id));
    if (ids.length === 0) return;
    for (const id of ids) {
      this.asked.add(id);
      this.awaited.add(id);
    }

    const { abortSignal } = this.context;
    const put = (id: string, fact: Fact) => {
      if (abortSignal.aborted) return;
      this.awaited.delete(id);
      this.facts.set(id, fact);
      this.changes++;
      this.hasAnswered ||= fact !== 'unavailable';
      onFact?.(id, fact);
    };
    const skip = (skipped: readonly string[]) => {
      if (abortSignal.aborted) return;
      for (const id of skipped) if (this.awaited.delete(id)) this.asked.delete(id);
      this.hasSkipped ||= skipped.length > 0;
    };
    const failed = (error: unknown) => this.context.failed(`${describeSignal(this.signal)}: ${error}`);
    const reading = { ids, protects, put, skip, ...this.precision };
    await this.reader(this.signal, reading, { ...this.context, failed }).catch(failed);
    if (!abortSignal.aborted) this.giveUp(ids);
  }

  /**
   * Makes the facts that have not come unavailable.
   *
   * @param canWait instances that stay unread instead, if the reader did answer for others and only ran out of time
   */
  public close(canWait: (id: string) => boolean = () => false): void {
    const late = [...this.awaited].filter((id) => !(this.hasAnswered && canWait(id)));
    if (late.length > 0) {
      this.context.failed(`${describeSignal(this.signal)}: no answer in time for ${late.length} instances`);
    }
    this.giveUp(late);
  }

  /** A value that is remembered from an earlier call, which can only rank, stays in place. */
  private giveUp(ids: readonly string[]): void {
    for (const id of ids) {
      if (!this.awaited.delete(id) || this.facts.has(id)) continue;
      this.facts.set(id, 'unavailable');
      this.changes++;
    }
  }
}
