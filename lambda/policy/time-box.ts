import { setMaxListeners } from 'node:events';
import type { Send } from '../aws/light-client';

/** Measures lengths of time, in milliseconds. Unlike the date, it never jumps. */
export interface Clock {
  now(): number;
  /** Runs `action` after a delay. Returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after: (ms, action) => {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
};

/** Characters of reply, on the slow side for one vCPU. A group of 30,000 comes as one reply of about 14 million. */
const PARSED_PER_MS = 40_000;

/** The time that one call has for reading. Moments within it are given as shares, from 0 to 1. */
export class TimeBox {
  private readonly start: number;
  private readonly controller = new AbortController();
  private readonly cancels: Array<() => void> = [];
  private readonly ended = new Promise<void>((resolve) => this.signal.addEventListener('abort', () => resolve()));

  constructor(private readonly budgetMs: number, private readonly clock = systemClock) {
    this.start = clock.now();
    setMaxListeners(0, this.signal);
    this.at(1, () => this.end());
  }

  public get signal(): AbortSignal {
    return this.controller.signal;
  }

  public get isOver(): boolean {
    return this.signal.aborted || this.msUntil(1) <= 0;
  }

  public get shareUsed(): number {
    return (this.clock.now() - this.start) / this.budgetMs;
  }

  /** Runs `action` when this share of the time has gone, unless the box has ended by then. */
  public at(share: number, action: () => void): void {
    if (!this.signal.aborted) this.cancels.push(this.clock.after(Math.max(0, this.msUntil(share)), action));
  }

  /** Waits for work that does not reject, but only until this share of the time has gone. */
  public async wait(work: Promise<unknown>, share = 1): Promise<void> {
    const limit = share < 1 ? [new Promise<void>((resolve) => this.at(share, resolve))] : [];
    await Promise.race([work, this.ended, ...limit]);
  }

  /**
   * Timers cannot fire while a reply is parsed. So with this client, a reply is parsed only if there is time for it.
   */
  public guard(send: Send): Send {
    return (call) => send({
      ...call,
      read: (body, headers) => {
        if (this.msUntil(1) <= body.length / PARSED_PER_MS) this.end();
        this.signal.throwIfAborted();
        return call.read(body, headers);
      },
    });
  }

  /** Ends every wait and every request. */
  public end(): void {
    this.cancels.forEach((cancel) => cancel());
    this.controller.abort();
  }

  private msUntil(share: number): number {
    return this.start + share * this.budgetMs - this.clock.now();
  }
}
