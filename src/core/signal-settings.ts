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
}

export interface LeasesSettings {
  readonly kind: 'leases';
  readonly table: string;
  /** An instance's ARN, which is its item's key, up to the id. */
  readonly keyPrefix: string;
}

export interface HttpSettings {
  readonly kind: 'http';
  readonly port: number;
  readonly path: string;
  readonly jsonField?: string;
  readonly ifMissing?: number;
}

export interface FunctionSettings {
  readonly kind: 'function';
  readonly arn: string;
}

export type SignalSettings =
  | MetricSettings | AgeSettings | TagSettings | HoldSettings | SpotSettings
  | EcsTasksSettings | LeasesSettings | HttpSettings | FunctionSettings;

export type SignalKind = SignalSettings['kind'];

/** A value; `missing`, the source answered and has none; or `unavailable`, it failed, throttled or was too slow. */
export type Fact = number | 'missing' | 'unavailable';

/** A short name for logs and reports. */
export function describeSignal(signal: SignalSettings): string {
  switch (signal.kind) {
    case 'metric': return signal.name;
    case 'tag': return `tag ${signal.key}`;
    case 'hold': return `tagged ${signal.key}`;
    case 'ecsTasks': return 'ECS tasks';
    case 'http': return `http :${signal.port}${signal.path}${signal.jsonField === undefined ? '' : ` ${signal.jsonField}`}`;
    case 'function': return `function ${signal.arn.split(':function:').pop()}`;
    default: return signal.kind;
  }
}
