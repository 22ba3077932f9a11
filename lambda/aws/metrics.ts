import { Metrics } from '@aws-lambda-powertools/metrics';
import { GROUP_DIMENSION, METRIC_NAMESPACE } from '../../src/core/names';

/** An empty set of metrics for a group, under the namespace and dimension that its alarms look for. */
export function metricsOfGroup(groupName: string): Metrics {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  // Powertools would add a dimension of its own, and no alarm would then find these.
  metrics.clearDefaultDimensions();
  metrics.addDimension(GROUP_DIMENSION, groupName);
  return metrics;
}
