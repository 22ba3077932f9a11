/** The one log line of a call: the decision, bounded in size, with its metrics embedded. */
import type { Verdict, VerdictKind } from '../../src/core/decide';
import { GROUP_DIMENSION, LOG_RECORDS, METRIC_NAMESPACE, POLICY_METRICS } from '../../src/core/names';
import { totalAsked } from '../../src/core/request';
import { describeSignal } from '../../src/core/signal-settings';
import type { Findings } from './investigate';

type Counts = Partial<Record<VerdictKind, number>>;

/** Instances listed for each verdict; the rest are only counted. */
const SAMPLE = 20;
const MAX_SAMPLE_BYTES = 24_000;
const MAX_ANSWER = 200;
const HELD: readonly VerdictKind[] = ['protected', 'avoided', 'unavailable', 'over-budget'];
const clip = (text: string) => text.slice(0, 255);

export function decisionRecord(findings: Findings, elapsedMs: () => number): object {
  const { situation: { settings, request, facts, deleting }, decision, errors } = findings;
  const counts: Counts = {};
  const heldBy = new Map<string, number>();
  const sample: Verdict[] = [];
  for (const entry of decision.verdicts()) {
    const { verdict, reason } = entry;
    if ((counts[verdict] = (counts[verdict] ?? 0) + 1) <= SAMPLE) sample.push(entry);
    if (HELD.includes(verdict)) heldBy.set(reason, (heldBy.get(reason) ?? 0) + 1);
  }
  const names = settings.signals.map((signal) => describeSignal(signal).slice(0, 60));
  const instances = sample.map(({ id, zone, verdict, reason }) => {
    const its = Object.fromEntries(names.map((name, place) => [name, facts[place].get(id)]));
    return { id, zone: clip(zone), verdict, reason, facts: its };
  });
  const { _aws, ...metrics } = embeddedMetrics(findings, counts, elapsedMs);

  // Logs Insights finds only the first 200 fields of a record, so what queries read comes before the long lists.
  return {
    record: LOG_RECORDS.decision,
    cause: clip(request.cause),
    ...metrics,
    candidates: request.candidates.length,
    hasMoreInstances: request.hasMore || undefined,
    ignoredRows: request.ignored || undefined,
    dryRun: settings.dryRun || undefined,
    stackDeletion: deleting || undefined,
    verdicts: counts,
    errors,
    heldBy: Object.fromEntries(heldBy),
    request: request.asked.slice(0, SAMPLE).map((ask) => ({ ...ask, zone: clip(ask.zone), market: clip(ask.market) })),
    instances: fitting(instances),
    chosen: decision.chosen.slice(0, MAX_ANSWER),
    _aws,
  };
}

/** CloudWatch's embedded metric format. Loading a library for it would add a tenth to a cold start. */
function embeddedMetrics({ situation, decision, errors }: Findings, counts: Counts, elapsedMs: () => number) {
  const { request, facts, spot, now } = situation;
  let unavailableFacts = 0;
  for (const signal of [...facts, spot])
    signal?.forEach((fact) => (unavailableFacts += Number(fact === 'unavailable')));
  const blocked = Number(totalAsked(request) > 0 && decision.answer.length === 0);
  const values: Record<keyof typeof POLICY_METRICS, number | undefined> = {
    asked: totalAsked(request),
    returned: decision.answer.length,
    heldByProtection: counts.protected ?? 0,
    heldByUnavailableFact: counts.unavailable ?? 0,
    heldByBudget: counts['over-budget'] ?? 0,
    notExamined: counts['not-examined'] ?? 0,
    // A group that cannot be read has no facts, but counts as one.
    unavailableFacts: Math.max(unavailableFacts, Math.min(errors.length, 1)),
    // A refused rebalance costs nothing. It gives no value at all, since a 0 would hide a scale-in that is blocked.
    blocked: request.cause === 'REBALANCE' ? undefined : blocked,
    refreshBlocked: request.cause === 'INSTANCE_REFRESH' ? blocked : undefined,
    timeUsed: Math.round(elapsedMs()),
  };

  const keys = (Object.keys(values) as Array<keyof typeof values>).filter((key) => values[key] !== undefined);
  const Metrics = keys.map((key) => ({
    Name: POLICY_METRICS[key],
    Unit: key === 'timeUsed' ? 'Milliseconds' : 'Count',
  }));
  return {
    [GROUP_DIMENSION]: clip(request.groupName).trim() || 'unknown',
    ...Object.fromEntries(keys.map((key) => [POLICY_METRICS[key], values[key]])),
    _aws: {
      Timestamp: now,
      CloudWatchMetrics: [{ Namespace: METRIC_NAMESPACE, Dimensions: [[GROUP_DIMENSION]], Metrics }],
    },
  };
}

/** Many rules with long names make each entry large. */
function fitting<Entry>(entries: Entry[]): Entry[] {
  let bytes = 0;
  return entries.filter((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry))) <= MAX_SAMPLE_BYTES);
}
