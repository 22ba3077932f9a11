import type { ReadContext, Reading } from './reader';

export interface BatchLimits {
  /** The most ids that a request may hold. */
  readonly largest: number;
  /** The most requests that one call may make. */
  readonly requests: number;
  /** How many of those a read that only ranks must leave. */
  readonly keptForProtections?: number;
}

const SMALLEST = 5;
/** The size of a batch shrinks, and grows back, by this factor. */
const STEP = 4;
/** A request was too slow if it had this share of the call's time and did not end. */
const FAIR_SHARE = 0.6;
const KEPT_MS = 5 * 60_000;

/**
 * One call's requests to a service that takes many ids at once, and takes longer the more it is given.
 * If a batch is too slow for a call, later calls send smaller ones.
 */
export class Batches {
  /** All that read the same `service` in a call share its requests. */
  public static of(context: ReadContext, service: string, limits: BatchLimits): Batches {
    return context.call.get(`batches ${service}`, () => new Batches(context, service, limits));
  }

  private readonly learnt: { size: number; at: number };
  private readonly open = new Set<{ size: number; sentAt: number }>();
  private left: number;
  private largestAnswered = 0;

  private constructor(private readonly context: ReadContext, service: string, private readonly limits: BatchLimits) {
    const { warm, now, abortSignal } = context;
    this.left = limits.requests;
    this.learnt = warm.get(`batch size ${service}`, () => ({ size: limits.largest, at: now }));
    if (Math.abs(now - this.learnt.at) > KEPT_MS) this.learnt.size = limits.largest;
    this.learnt.at = now;
    abortSignal.addEventListener('abort', () => this.learn());
  }

  /**
   * Divides ids, most urgent first, among the requests that are left, and skips those that do not fit.
   *
   * @param most the most ids in a batch, if that is less than usual
   * @param keyOf ids with different keys never share a batch
   */
  public split(
    { ids, protects, skip }: Pick<Reading, 'ids' | 'protects' | 'skip'>,
    most = Infinity,
    keyOf: (id: string) => unknown = () => {},
  ): string[][] {
    const { largest, keptForProtections = 0 } = this.limits;
    const size = Math.min(most, this.learnt.size);
    const allowed = this.left - (protects ? 0 : keptForProtections);
    const batches: string[][] = [];
    const filling = new Map<unknown, string[]>();
    const skipped: string[] = [];
    // The last request takes ids that would be skipped. That shows whether a larger batch works by now.
    const hasRoom = (batch: string[]) => batch.length < (batch === batches[allowed - 1] ? STEP * size : size);
    for (const id of ids) {
      const key = keyOf(id);
      const batch = filling.get(key);
      if (batch && batch.length < largest && hasRoom(batch)) batch.push(id);
      else if (batches.length < allowed) filling.set(key, batches[batches.push([id]) - 1]);
      else skipped.push(id);
    }
    this.left -= batches.length;
    skip(skipped);
    return batches;
  }

  /** Watches the request for a batch, to learn whether that size is answered in time. */
  public async watch<Reply>(batch: readonly string[], reply: Promise<Reply>): Promise<Reply> {
    const request = { size: batch.length, sentAt: this.context.shareUsed?.() ?? 0 };
    this.open.add(request);
    const result = await reply.finally(() => this.open.delete(request));
    this.largestAnswered = Math.max(this.largestAnswered, batch.length);
    return result;
  }

  private learn(): void {
    const endedAt = this.context.shareUsed?.() ?? 0;
    const tooSlow = [...this.open].filter(({ sentAt }) => endedAt - sentAt >= FAIR_SHARE);
    // The larger last batch is only a trial, so it says nothing against the usual size.
    const slowSize = Math.max(0, ...tooSlow.map(({ size }) => size).filter((size) => size <= this.learnt.size));
    const size = slowSize > this.largestAnswered ? Math.floor(slowSize / STEP) : this.learnt.size;
    this.learnt.size = Math.max(SMALLEST, size, this.largestAnswered);
  }
}
