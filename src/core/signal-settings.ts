/** Signals as plain data: what a `Signal` turns into when a construct binds it. Times are in seconds. */

export interface MetricSettings {
  readonly kind: 'metric';
  readonly namespace: string;
  readonly name: string;
  readonly statistic: string;
  readonly period: number;
  /** The dimension that holds the instance id. */
  readonly instanceDimension: string;
  /** The dimension that holds the group's name, if the metric has one. */
  readonly groupDimension?: string;
  readonly dimensions?: Readonly<Record<string, string>>;
  readonly ifMissing?: number;
}

export interface AgeSettings {
  readonly kind: 'age';
}

export interface TagSettings {
  readonly kind: 'tag';
  readonly key: string;
  readonly ifMissing?: number;
}

/** 1 while the tag holds the instance, else 0. */
export interface HoldSettings {
  readonly kind: 'hold';
  readonly key: string;
  readonly values?: readonly string[];
}

/** 1 for Spot, 0 for On-Demand, missing for any other purchase option. */
export interface SpotSettings {
  readonly kind: 'spot';
}

export interface EcsTasksSettings {
  readonly kind: 'ecsTasks';
  /** The cluster's name or ARN. */
  readonly cluster: string;
  /** Tasks of these task definition families are not counted. */
  readonly ignoreTaskFamilies?: readonly string[];
}

export interface LeasesSettings {
  readonly kind: 'leases';
  readonly table: string;
  /** An instance's ARN, which is its item's key, up to the id. */
  readonly keyPrefix: string;
}

/** Seconds since the instance's last lease ended; 0 while it has one. */
export interface IdleTimeSettings extends Omit<LeasesSettings, 'kind'> {
  readonly kind: 'idleTime';
}

export interface HttpSettings {
  readonly kind: 'http';
  readonly port: number;
  readonly path: string;
  readonly jsonField?: string;
  /** Present for HTTPS. */
  readonly tls?: { readonly caCertificate?: string; readonly serverName?: string };
  readonly ifMissing?: number;
}

export interface FunctionSettings {
  readonly kind: 'function';
  readonly arn: string;
}

export type SignalSettings =
  | MetricSettings | AgeSettings | TagSettings | HoldSettings | SpotSettings
  | EcsTasksSettings | LeasesSettings | IdleTimeSettings | HttpSettings | FunctionSettings;

export type SignalKind = SignalSettings['kind'];

/** A value; `missing`, the service answered and has none; or `unavailable`, it failed, throttled or was too slow. */
export type Fact = number | 'missing' | 'unavailable';

export interface SignalTraits<Settings> {
  /** The signal is read by `lambda/signals/READER.reader.ts`. */
  readonly reader: string;
  /** The least value that it can have. */
  readonly least: number;
  /** The fact of an instance that has no data for this signal, unless the settings have `ifMissing`. */
  readonly withoutData: 0 | 'missing';
  /** A short name for logs and reports. */
  describe(settings: Settings): string;
}

/** All that the rest of the code knows about each kind of signal. */
export const SIGNAL_TRAITS: { readonly [Kind in SignalKind]: SignalTraits<Extract<SignalSettings, { kind: Kind }>> } = {
  metric: { reader: 'cloudwatch', least: -Infinity, withoutData: 'missing', describe: ({ name }) => name },
  age: { reader: 'ec2', least: 0, withoutData: 'missing', describe: () => 'age' },
  tag: { reader: 'ec2', least: -Infinity, withoutData: 'missing', describe: ({ key }) => `tag ${key}` },
  hold: { reader: 'ec2', least: 0, withoutData: 0, describe: ({ key }) => `tagged ${key}` },
  spot: { reader: 'ec2', least: 0, withoutData: 'missing', describe: () => 'spot' },
  ecsTasks: { reader: 'ecs-tasks', least: 0, withoutData: 0, describe: () => 'ECS tasks' },
  leases: { reader: 'leases', least: 0, withoutData: 0, describe: () => 'leases' },
  idleTime: { reader: 'leases', least: 0, withoutData: 'missing', describe: () => 'idle time' },
  http: {
    reader: 'http',
    least: -Infinity,
    withoutData: 'missing',
    describe: ({ port, path, jsonField }) => `http :${port}${path}${jsonField === undefined ? '' : ` ${jsonField}`}`,
  },
  function: {
    reader: 'function',
    least: -Infinity,
    withoutData: 'missing',
    describe: ({ arn }) => `function ${arn.split(':function:').pop()}`,
  },
};

export function describeSignal(signal: SignalSettings): string {
  return (SIGNAL_TRAITS[signal.kind] as SignalTraits<SignalSettings>).describe(signal);
}
