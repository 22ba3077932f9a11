/** How long a command waits for AWS, and what it says meanwhile. */
import { printLines } from '../terminal';

/** For one call, retries included. */
export const CALL_LIMIT_MS = 20_000;
export const TELL_EVERY_MS = 5000;

/** Ends calls that hang, and names on standard error those that are slow. */
export class Patience {
  private readonly open = new Set<{ readonly action: string; readonly since: number }>();
  private ticker?: NodeJS.Timeout;

  constructor(private readonly tell = (line: string) => printLines([line], process.stderr)) {}

  /** `call` has to end when its signal fires. `action` is its name in IAM. */
  public async waitFor<Output>(action: string, call: (limit: AbortSignal) => Promise<Output>): Promise<Output> {
    const entry = { action, since: Date.now() };
    const controller = new AbortController();
    const limit = setTimeout(() => controller.abort(), CALL_LIMIT_MS);
    this.open.add(entry);
    this.ticker ??= setInterval(() => this.tick(), TELL_EVERY_MS).unref();
    try {
      return await call(controller.signal);
    } catch (error) {
      if (!controller.signal.aborted) throw error;
      throw Object.assign(new Error(`no answer in ${CALL_LIMIT_MS / 1000} s`), { name: 'TimeoutError' });
    } finally {
      clearTimeout(limit);
      this.open.delete(entry);
    }
  }

  private tick(): void {
    const slow = [...this.open].filter(({ since }) => Date.now() - since >= TELL_EVERY_MS / 2);
    const actions = [...new Set(slow.map(({ action }) => action))].join(', ');
    if (actions) this.tell(`Still waiting for ${actions}. A call is given ${CALL_LIMIT_MS / 1000} s.`);
  }
}
