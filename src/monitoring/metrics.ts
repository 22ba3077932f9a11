import { Duration, Lazy } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { GROUP_DIMENSION, METRIC_NAMESPACE } from '../core/names';
import type { BundledFunction } from '../private/bundled-function';
import type { Rendered } from '../private/cfn';
import type { Group } from '../private/group';

/** @internal */
export const PERIOD = Duration.minutes(5);

/**
 * A metric that `emitter` writes to its log. By default the maximum over 5 minutes.
 *
 * @internal
 */
export function ourMetric(
  emitter: BundledFunction,
  group: Group,
  metricName: string,
  options?: cloudwatch.MetricOptions,
): cloudwatch.Metric {
  emitter.isMonitored = true;
  return new cloudwatch.Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { [GROUP_DIMENSION]: group.name },
    statistic: 'Maximum',
    period: PERIOD,
    ...options,
  }).attachTo(emitter);
}

/**
 * One of Auto Scaling's own metrics. They exist only if the group collects them, and so also tell of a function of
 * ours that never runs.
 *
 * @internal
 */
export function groupMetric(group: Group, metricName: string, statistic: string): cloudwatch.Metric {
  const dimensionsMap = { AutoScalingGroupName: group.name };
  return new cloudwatch.Metric({ namespace: 'AWS/AutoScaling', metricName, dimensionsMap, statistic, period: PERIOD });
}

/**
 * Has the group collect these metrics too, unless it is imported. They are free, and no instance is touched.
 *
 * @internal
 */
export function collectGroupMetrics({ resource }: Group, metrics: cloudwatch.Metric[]): void {
  if (!resource) return;
  const earlier = resource.metricsCollection;
  resource.metricsCollection = Lazy.uncachedAny({
    produce: () => {
      const entries: Rendered = resource.stack.resolve(earlier) ?? [];
      // An entry that lists no metrics collects them all, and a deploy-time list cannot be added to.
      const isPlain = Array.isArray(entries) && entries.every((entry) => Array.isArray(entry.metrics));
      if (!isPlain) return earlier;
      const names = [...entries.flatMap((entry) => entry.metrics), ...metrics.map(({ metricName }) => metricName)];
      return [{ granularity: '1Minute', metrics: [...new Set(names)] }];
    },
  });
}
