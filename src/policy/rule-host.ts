import type { SignalSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';
import { bindSignal, type SignalDefinition } from '../signals/definition';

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
  public add(definition: SignalDefinition): number {
    const signal = bindSignal(this.host, definition);
    const key = JSON.stringify(signal);
    if (!this.keys.includes(key)) {
      this.keys.push(key);
      this.signals.push(signal);
    }
    return this.keys.indexOf(key);
  }
}
