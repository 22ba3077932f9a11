import type { SignalSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';

/**
 * What a kind of signal does at synthesis.
 *
 * @internal
 */
export interface SignalDefinition<Settings extends SignalSettings = SignalSettings> {
  /** Checks the signal, and returns it as plain data. Changes nothing in the app. */
  settings(host: Pick<SignalHost, 'scope' | 'group'>): Settings;
  /** Gives the host's function the permissions and the network access that it needs to read the signal. */
  grant(host: SignalHost): void;
}

/** @internal */
export function bindSignal<Settings extends SignalSettings>(host: SignalHost, signal: SignalDefinition<Settings>) {
  const settings = signal.settings(host);
  signal.grant(host);
  return settings;
}
