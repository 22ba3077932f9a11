import { setMaxListeners } from 'node:events';
import type { Send } from '../aws/light-client';

/** Characters of reply, on the slow side for one vCPU. A group of 30,000 comes as one reply of about 14 million. */
const PARSED_PER_MS = 40_000;

/** The time that one call has for reading, on a clock that cannot jump. */
export class TimeBox {
  private readonly start = performance.now();
  private readonly controller = new AbortController();
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly ended = new Promise<void>((resolve) => this.signal.addEventListener('abort', () => resolve()));

  constructor(private readonly budgetMs: number) {
    setMaxListeners(0, this.signal);
    this.at(1, () => this.end());
  }

  public get signal(): AbortSignal {
    return this.controller.signal;
  }

  public get isOver(): boolean {
    return this.signal.aborted || this.leftMs <= 0;
  }

  private get leftMs(): number {
    return this.start + this.budgetMs - performance.now();
  }

  /** Runs `action` when this share of the time has gone, unless the box has ended. */
  public at(share: number, action: () => void): void {
    if (!this.signal.aborted) this.timers.push(setTimeout(action, Math.max(0, this.start + share * this.budgetMs - performance.now())));
  }

  /** Waits for work that does not reject, until this share of the time has gone. */
  public async wait(work: Promise<unknown>, share = 1): Promise<void> {
    await Promise.race([work, this.ended, ...(share < 1 ? [new Promise<void>((resolve) => this.at(share, resolve))] : [])]);
  }

  /** Timers cannot fire while replies are parsed, so each one first looks whether it has the time. */
  public guard(send: Send): Send {
    return (call) => send({
      ...call,
      read: (body, headers) => {
        if (this.leftMs <= body.length / PARSED_PER_MS) this.end();
        this.signal.throwIfAborted();
        return call.read(body, headers);
      },
    });
  }

  /** Ends every wait and every request. */
  public end(): void {
    this.timers.forEach(clearTimeout);
    this.controller.abort();
  }
}
