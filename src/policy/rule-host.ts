import type { SignalSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';

/**
 * The policy that binds protections and preferences, and the signals that they share.
 *
 * @internal
 */
export class RuleHost {
  public readonly signals: SignalSettings[] = [];
  private readonly keys: string[] = [];

  constructor(public readonly host: SignalHost) {}

  /** The signal's place in the settings. Equal signals share one, and so are read once. */
  public add(bind: (host: SignalHost) => SignalSettings): number {
    const signal = bind(this.host);
    const key = JSON.stringify(signal);
    if (!this.keys.includes(key)) {
      this.keys.push(key);
      this.signals.push(signal);
    }
    return this.keys.indexOf(key);
  }
}
