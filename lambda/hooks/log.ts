/** A hook's log lines, each one JSON object, and its metrics, which CloudWatch takes from such lines. */
import { MetricUnit, type Metrics } from '@aws-lambda-powertools/metrics';
import { HOOK_DIMENSION, HOOK_METRICS, HOOK_STALLED_METRIC, LOG_RECORDS } from '../../src/core/names';
import { metricsOfGroup } from '../aws/metrics';
import type { StepAction } from '../steps/step';
import type { HookRecord } from './ports';

const MAX_EVENT_TEXT = 2000;

export type WriteLine = (line: object) => void;

function metricsOf({ groupName, hookName }: StepAction): Metrics {
  const metrics = metricsOfGroup(groupName);
  metrics.addDimension(HOOK_DIMENSION, hookName);
  return metrics;
}

export function logNote(write: WriteLine, { groupName, hookName, instanceId }: StepAction, message: string): void {
  write({ groupName, hookName, instanceId, message });
}

export function logDrop(write: WriteLine, event: unknown, reason: string): void {
  write({ message: `Dropped an event. ${reason}`, event: JSON.stringify(event)?.slice(0, MAX_EVENT_TEXT) });
}

export function logStall(write: WriteLine, action: StepAction, reason: string): void {
  logNote(write, action, `Stalled. ${reason}`);
  const metrics = metricsOf(action);
  metrics.addMetric(HOOK_STALLED_METRIC, MetricUnit.Count, 1);
  write(metrics.serializeMetrics());
}

export function logRecord(write: WriteLine, ended: HookRecord): void {
  write({ record: LOG_RECORDS.hook, ...ended });
  const metrics = metricsOf(ended);
  metrics.addMetric(HOOK_METRICS.duration, MetricUnit.Seconds, ended.seconds);
  metrics.addMetric(HOOK_METRICS.continued, MetricUnit.Count, Number(ended.result === 'CONTINUE'));
  metrics.addMetric(HOOK_METRICS.abandoned, MetricUnit.Count, Number(ended.result === 'ABANDON'));
  metrics.addMetric(HOOK_METRICS.timedOut, MetricUnit.Count, Number(ended.timedOut));
  metrics.addMetric(HOOK_METRICS.failedSteps, MetricUnit.Count, ended.failedSteps);
  write(metrics.serializeMetrics());
}
