import type { MetricSettings } from './signal-settings';

/** Under basic monitoring AWS publishes a datapoint every five minutes, and late, whatever period is asked for. */
const AWS_METRIC_MAX_AGE_SECONDS = 900;

/** How many seconds back the newest datapoint of a metric is looked for. It is a whole number of periods. */
export function lookBackOf({ namespace, period }: MetricSettings): number {
  return period * Math.max(3, namespace.startsWith('AWS/') ? Math.ceil(AWS_METRIC_MAX_AGE_SECONDS / period) : 0);
}
