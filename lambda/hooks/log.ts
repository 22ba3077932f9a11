/** A hook's log lines, each one JSON object, and its metrics. */
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { GROUP_DIMENSION, HOOK_DIMENSION, HOOK_METRICS, LOG_RECORDS, METRIC_NAMESPACE } from '../../src/core/names';
import type { StepAction } from '../steps/step';
import type { HookRecord } from './ports';

const MAX_EVENT_TEXT = 2000;

/** Lambda puts a prefix on what goes through the console. */
const write = (line: object) => void process.stdout.write(`${JSON.stringify(line)}\n`);

export function note({ groupName, hookName, instanceId }: StepAction, message: string): void {
  write({ groupName, hookName, instanceId, message });
}

export function drop(event: unknown, reason: string): void {
  write({ message: `Dropped an event. ${reason}`, event: JSON.stringify(event)?.slice(0, MAX_EVENT_TEXT) });
}

export function record(ended: HookRecord): void {
  write({ record: LOG_RECORDS.hook, ...ended });
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  // Powertools would add a dimension of its own, and no alarm would then find these.
  metrics.clearDefaultDimensions();
  metrics.addDimension(GROUP_DIMENSION, ended.groupName);
  metrics.addDimension(HOOK_DIMENSION, ended.hookName);
  metrics.addMetric(HOOK_METRICS.duration, MetricUnit.Seconds, ended.seconds);
  metrics.addMetric(HOOK_METRICS.continued, MetricUnit.Count, Number(ended.result === 'CONTINUE'));
  metrics.addMetric(HOOK_METRICS.abandoned, MetricUnit.Count, Number(ended.result === 'ABANDON'));
  metrics.addMetric(HOOK_METRICS.timedOut, MetricUnit.Count, Number(ended.timedOut));
  metrics.addMetric(HOOK_METRICS.failedSteps, MetricUnit.Count, ended.failedSteps);
  metrics.publishStoredMetrics();
}
