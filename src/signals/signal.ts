import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { LeasesSettings, SignalSettings } from '../core/signal-settings';
import type { WorkLeases } from '../leases/work-leases';
import { fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import { bindEcsTasks } from './ecs-tasks';
import { allowInvoke } from './function';
import { bindHttp, type HttpSignalProps } from './http';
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

  /** The instance's running and pending tasks in the cluster, with daemons left out. 0 if it is not registered there. */
  public static ecsTasks(cluster: ICluster): Signal {
    return new Signal((host) => bindEcsTasks(host, cluster));
  }

  /**
   * The number that the instance answers to a `GET` on its private address.
   *
   * The construct that uses it needs a `vpc`. The instances' security groups are opened to its function on that port.
   */
  public static http(props: HttpSignalProps): Signal {
    return new Signal((host) => bindHttp(host, props));
  }

  /**
   * Whatever your function, in any language, answers.
   *
   * It is given `{ "autoScalingGroupName": "...", "instanceIds": ["i-..."] }` and answers `{ "values": { "i-...": 3 } }`.
   * An instance that it leaves out has no value. Under a policy it has about a second, its own cold start included.
   */
  public static fromFunction(fn: IFunction): Signal {
    return new Signal((host) => ({ kind: 'function', arn: allowInvoke(host, 'Signal.fromFunction', fn) }));
  }

  /** The number of live leases on the instance, which is 0 if it never took one. */
  public static leases(workLeases: WorkLeases): Signal {
    return new Signal((host) => workLeases?._bindSignal?.(host) ?? fail(host.scope, `the leases are ${workLeases}, but must be a WorkLeases.`));
  }

  /** Seconds since the instance's last lease ended, or since its lease agent started. 0 while it has a lease. */
  public static idleTime(workLeases: WorkLeases): Signal {
    return new Signal((host) => ({ ...Signal.leases(workLeases)._bind(host) as LeasesSettings, kind: 'idleTime' }));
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
