import { setMaxListeners } from 'node:events';
import type { Send } from '../aws/light-client';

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
    return this.signal.aborted || performance.now() - this.start >= this.budgetMs;
  }

  /** Runs `action` when this share of the time has gone, unless the box has ended. */
  public at(share: number, action: () => void): void {
    if (!this.signal.aborted) this.timers.push(setTimeout(action, Math.max(0, this.start + share * this.budgetMs - performance.now())));
  }

  /** Waits for work that does not reject, until this share of the time has gone. */
  public async wait(work: Promise<unknown>, share = 1): Promise<void> {
    await Promise.race([work, this.ended, ...(share < 1 ? [new Promise<void>((resolve) => this.at(share, resolve))] : [])]);
  }

  /** Timers cannot fire while many large replies are parsed in a row, so each one looks at the clock first. */
  public guard(send: Send): Send {
    return (call) => send({
      ...call,
      read: (body, headers) => {
        if (this.isOver) this.end();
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
