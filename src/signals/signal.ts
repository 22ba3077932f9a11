import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { SignalSettings } from '../core/signal-settings';
import type { WorkLeases } from '../leases/work-leases';
import { fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import { bindSignal, type SignalDefinition } from './definition';
import { ecsTasksSignal, type EcsTasksSignalOptions } from './ecs-tasks';
import { functionSignal } from './function';
import { httpSignal, type HttpSignalProps } from './http';
import { ageSignal, tagSignal, type TagSignalOptions } from './instance';
import { metricSignal, type MetricSignalOptions, type MetricSignalProps } from './metric';

/**
 * A number for each instance, which protections, preferences and hook steps act on.
 *
 * A signal does nothing until a construct uses it. That construct's function is then granted what it needs to read it.
 */
export class Signal {
  /** CPU utilization in percent, from CloudWatch: the newest datapoint. */
  public static cpuUtilization(options: MetricSignalOptions = {}): Signal {
    return Signal.metric({ ...options, metricNamespace: 'AWS/EC2', metricName: 'CPUUtilization' });
  }

  /** Any CloudWatch metric that has the instance id as a dimension: the newest datapoint. */
  public static metric(props: MetricSignalProps): Signal {
    return new Signal(metricSignal(props));
  }

  /** Seconds since the instance was launched, or last started if it came from a warm pool. */
  public static age(): Signal {
    return new Signal(ageSignal());
  }

  /**
   * The number in an instance tag, such as a deletion cost.
   *
   * @param key the tag's key, in any case
   */
  public static tag(key: string, options: TagSignalOptions = {}): Signal {
    return new Signal(tagSignal(key, options));
  }

  /** The instance's running and pending tasks in the cluster, without daemons. 0 if it is not registered there. */
  public static ecsTasks(cluster: ICluster, options: EcsTasksSignalOptions = {}): Signal {
    return new Signal(ecsTasksSignal(cluster, options));
  }

  /**
   * The number that the instance answers to a `GET` on its private address.
   *
   * The construct that uses it needs a `vpc`. The instances' security groups are opened to its function on that port.
   */
  public static http(props: HttpSignalProps): Signal {
    return new Signal(httpSignal(props));
  }

  /**
   * Whatever your function, in any language, answers.
   *
   * It is given `{ "autoScalingGroupName": "...", "instanceIds": ["i-..."] }` and answers `{ "values": { "i-...": 3 }
   * }`.
   * An instance that it leaves out has no value. Under a policy it has about a second, its own cold start included.
   */
  public static fromFunction(fn: IFunction): Signal {
    return new Signal(functionSignal(fn));
  }

  /** The number of live leases on the instance, which is 0 if it never took one. */
  public static leases(workLeases: WorkLeases): Signal {
    return new Signal(leaseSignal('leases', workLeases));
  }

  /** Seconds since the instance's last lease ended, or since its lease agent started. 0 while it has a lease. */
  public static idleTime(workLeases: WorkLeases): Signal {
    return new Signal(leaseSignal('idleTime', workLeases));
  }

  /** @internal */
  public readonly _definition: SignalDefinition;

  private constructor(definition: SignalDefinition) {
    this._definition = definition;
  }

  /**
   * Checks the signal, and returns its settings. Changes nothing in the app.
   *
   * @internal
   */
  public _settings(host: Pick<SignalHost, 'scope' | 'group'>): SignalSettings {
    return this._definition.settings(host);
  }

  /**
   * Checks the signal, grants the host what it needs, and returns its settings.
   *
   * @internal
   */
  public _bind(host: SignalHost): SignalSettings {
    return bindSignal(host, this._definition);
  }
}

function leaseSignal(kind: 'leases' | 'idleTime', workLeases: WorkLeases): SignalDefinition {
  return {
    settings: ({ scope }) => {
      if (!workLeases?._bindSignal) fail(scope, `the leases are ${workLeases}, but must be a WorkLeases.`);
      return { kind, ...workLeases._location };
    },
    grant: (host) => workLeases._bindSignal(host),
  };
}
