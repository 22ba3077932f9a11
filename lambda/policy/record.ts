/** The one log line of a call: the decision, bounded in size, with its metrics embedded. */
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { Verdict, VerdictKind } from '../../src/core/decide';
import { GROUP_DIMENSION, LOG_RECORDS, METRIC_NAMESPACE, POLICY_METRICS } from '../../src/core/names';
import { totalAsked } from '../../src/core/request';
import { describeSignal } from '../../src/core/signal-settings';
import type { Findings } from './investigate';

/** Instances listed for each verdict; the rest are only counted. */
const SAMPLE = 20;
const MAX_ANSWER = 200;
const clip = (text: string) => text.slice(0, 255);

export function logDecision({ situation, decision, errors }: Findings, elapsedMs: () => number): void {
  const { settings, request, facts, deleting, spot } = situation;
  const counts: Partial<Record<VerdictKind, number>> = {};
  const heldBy = new Map<string, number>();
  const sample: Verdict[] = [];
  for (const entry of decision.verdicts()) {
    const { verdict, reason } = entry;
    if ((counts[verdict] = (counts[verdict] ?? 0) + 1) <= SAMPLE) sample.push(entry);
    if (['protected', 'avoided', 'unavailable', 'over-budget'].includes(verdict)) heldBy.set(reason, (heldBy.get(reason) ?? 0) + 1);
  }
  let unavailableFacts = 0;
  for (const signal of [...facts, spot]) signal?.forEach((fact) => (unavailableFacts += Number(fact === 'unavailable')));

  const isBlocked = totalAsked(request) > 0 && decision.answer.length === 0;
  const values: Record<keyof typeof POLICY_METRICS, number | undefined> = {
    asked: totalAsked(request),
    returned: decision.answer.length,
    heldByProtection: counts.protected ?? 0,
    heldByUnavailableFact: counts.unavailable ?? 0,
    heldByBudget: counts['over-budget'] ?? 0,
    notExamined: counts['not-examined'] ?? 0,
    // The group itself is a source too, and has no facts of its own.
    unavailableFacts: Math.max(unavailableFacts, Math.min(errors.length, 1)),
    blocked: Number(isBlocked),
    refreshBlocked: request.cause === 'INSTANCE_REFRESH' ? Number(isBlocked) : undefined,
    timeUsed: Math.round(elapsedMs()),
  };

  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  metrics.clearDefaultDimensions();
  metrics.addDimension(GROUP_DIMENSION, clip(request.groupName).trim() || 'unknown');
  for (const key of Object.keys(values) as Array<keyof typeof values>) {
    if (values[key] !== undefined) metrics.addMetric(POLICY_METRICS[key], key === 'timeUsed' ? MetricUnit.Milliseconds : MetricUnit.Count, values[key]);
  }

  const names = settings.signals.map((signal) => describeSignal(signal).slice(0, 60));
  const record = {
    record: LOG_RECORDS.decision,
    cause: clip(request.cause),
    request: request.asked.slice(0, SAMPLE).map(({ zone, market, capacity }) => ({ zone: clip(zone), market: clip(market), capacity })),
    candidates: request.candidates.length,
    hasMoreInstances: request.hasMore || undefined,
    ignoredRows: request.ignored || undefined,
    dryRun: settings.dryRun || undefined,
    stackDeletion: deleting || undefined,
    chosen: decision.chosen.slice(0, MAX_ANSWER),
    verdicts: counts,
    heldBy: Object.fromEntries(heldBy),
    errors,
    instances: fitting(sample.map(({ id, zone, verdict, reason }) => ({
      id,
      zone: clip(zone),
      verdict,
      reason,
      facts: Object.fromEntries(names.map((name, place) => [name, facts[place].get(id)])),
    }))),
  };
  // Lambda wraps what goes through `console`, and CloudWatch then finds no metrics in it.
  process.stdout.write(`${JSON.stringify({ ...record, ...metrics.serializeMetrics() })}\n`);
}

/** Many rules with long names make each entry large. */
function fitting<Entry>(entries: Entry[], maxBytes = 24_000): Entry[] {
  let bytes = 0;
  return entries.filter((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry))) <= maxBytes);
}
