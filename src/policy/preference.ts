import type { PreferenceSettings } from '../core/policy-settings';
import type { Signal } from '../signals/signal';
import type { RuleHost } from './rule-host';

/**
 * Who goes first, among the instances that nothing protects.
 *
 * An instance whose signal has no value, or cannot be read, goes last. A preference never blocks scale-in.
 */
export class Preference {
  /** The instance with the lowest value goes first. */
  public static lowest(signal: Signal): Preference {
    return new Preference('lowest', signal);
  }

  /** The instance with the highest value goes first. */
  public static highest(signal: Signal): Preference {
    return new Preference('highest', signal);
  }

  private constructor(private readonly order: PreferenceSettings['order'], private readonly signal: Signal) {}

  /** @internal */
  public _bind(rules: RuleHost): PreferenceSettings {
    return { order: this.order, signal: rules.add(this.signal._definition) };
  }
}
