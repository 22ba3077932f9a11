import type { SignalSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';
import { bindAge, bindTag, type TagSignalOptions } from './instance';
import { bindMetric, type MetricSignalOptions, type MetricSignalProps } from './metric';

/**
 * A number for each instance, which protections, preferences and hook steps act on.
 *
 * A signal does nothing until a construct uses it. That construct's function is then granted what it needs to read it.
 */
export class Signal {
  /** CPU utilization in percent, from CloudWatch: the newest datapoint of the last three periods. */
  public static cpuUtilization(options: MetricSignalOptions = {}): Signal {
    return Signal.metric({ ...options, metricNamespace: 'AWS/EC2', metricName: 'CPUUtilization' });
  }

  /** Any CloudWatch metric that has the instance id as a dimension: the newest datapoint of the last three periods. */
  public static metric(props: MetricSignalProps): Signal {
    return new Signal((host) => bindMetric(host, props));
  }

  /** Seconds since the instance was launched, or last started if it came from a warm pool. */
  public static age(): Signal {
    return new Signal(bindAge);
  }

  /**
   * The number in an instance tag, such as a deletion cost.
   *
   * @param key the tag's key, in any case
   */
  public static tag(key: string, options: TagSignalOptions = {}): Signal {
    return new Signal((host) => bindTag(host, key, options));
  }

  /**
   * Checks the signal, grants the host what it needs, and returns plain settings.
   *
   * @internal
   */
  public readonly _bind: (host: SignalHost) => SignalSettings;

  private constructor(bind: (host: SignalHost) => SignalSettings) {
    this._bind = bind;
  }
}
