/** What the last hour of metrics says of the policy function's calls. */
import { CloudWatchClient, paginateGetMetricData } from '@aws-sdk/client-cloudwatch';
import {
  ANSWER_WITHIN_MS,
  CALLER_TIMEOUT_MS,
  GROUP_DIMENSION,
  METRIC_NAMESPACE,
  POLICY_METRICS,
} from '../../src/core/names';
import { shortName } from '../aws/arn';
import { logGroupOf } from '../aws/policy-function';
import { CliError, EXIT } from '../errors';
import { counted, duration } from '../terminal';
import { blocker, fault, warning, type Check } from './finding';
import type { Subject } from './subject';

const MINUTE = 60_000;
/** Trouble older than this is over, if calls have gone well since. */
const RECENT = 15 * MINUTE;
/** A blocked policy is asked several times a minute, and metrics arrive a minute or two late. */
const STILL_BLOCKED = 5 * MINUTE;

/** One for each minute with calls, newest first. */
type Points = Array<{ at: number; value: number }>;

async function readMetrics({ session, group, localFunction, now }: Subject) {
  const fn = localFunction!;
  const ofFunction = [{ Name: 'FunctionName', Value: fn.name }];
  if (fn.qualifier) ofFunction.push({ Name: 'Resource', Value: shortName(fn) });
  const lambda = (MetricName: string, Stat: string) =>
    ({ Metric: { Namespace: 'AWS/Lambda', MetricName, Dimensions: ofFunction }, Stat, Period: 60 });
  const ofGroup = [{ Name: GROUP_DIMENSION, Value: group.name }];
  const ours = (MetricName: string, Stat: string) =>
    ({ Metric: { Namespace: METRIC_NAMESPACE, MetricName, Dimensions: ofGroup }, Stat, Period: 60 });
  const stats = {
    calls: lambda('Invocations', 'Sum'),
    errors: lambda('Errors', 'Sum'),
    throttles: lambda('Throttles', 'Sum'),
    slowest: lambda('Duration', 'Maximum'),
    quickest: lambda('Duration', 'Minimum'),
    // Unlike Lambda's own figure, this one counts the cold start.
    timeUsed: ours(POLICY_METRICS.timeUsed, 'Maximum'),
    leastTimeUsed: ours(POLICY_METRICS.timeUsed, 'Minimum'),
    unavailable: ours(POLICY_METRICS.unavailableFacts, 'Sum'),
    blocked: ours(POLICY_METRICS.blocked, 'Minimum'),
    refreshBlocked: ours(POLICY_METRICS.refreshBlocked, 'Maximum'),
  };

  const series = Object.fromEntries(Object.keys(stats).map((id) => [id, [] as Points]));
  for await (const page of paginateGetMetricData({ client: session.client(CloudWatchClient, 'cloudwatch') }, {
    MetricDataQueries: Object.entries(stats).map(([Id, MetricStat]) => ({ Id, MetricStat })),
    StartTime: new Date(now - 60 * MINUTE),
    EndTime: new Date(now),
    ScanBy: 'TimestampDescending',
  })) {
    for (const { Id, Label, StatusCode, Timestamps = [], Values = [] } of page.MetricDataResults ?? []) {
      if (StatusCode === 'Forbidden' || StatusCode === 'InternalError') {
        throw new CliError(`CloudWatch answered ${StatusCode} for ${Label}`, 'Try again', EXIT.unreadable);
      }
      series[Id!].push(...Values.map((value, n) => ({ at: Timestamps[n].getTime(), value })));
    }
  }
  return series as Record<keyof typeof stats, Points>;
}

function hadGoodCall(series: Awaited<ReturnType<typeof readMetrics>>, minute: number): boolean {
  const then = (points: Points) => points.find(({ at }) => at === minute)?.value ?? 0;
  const quickest = Math.max(then(series.quickest), then(series.leastTimeUsed));
  return then(series.calls) > then(series.errors) && quickest < CALLER_TIMEOUT_MS;
}

/** How many milliseconds the unbroken run of blocked minutes that reaches up to now has lasted. */
function blockedFor(points: Points, now: number): number {
  let since = now;
  for (const { at, value } of points) {
    if (value === 0 || since - at > STILL_BLOCKED) break;
    since = at;
  }
  return now - since;
}

/** The metrics that are read go back only an hour. */
const atLeast = (milliseconds: number) => `${duration(milliseconds)}${milliseconds > 58 * MINUTE ? ' or more' : ''}`;

export const checkRecentCalls: Check = async function* (subject) {
  const { session, group, now } = subject;
  const series = await readMetrics(subject);
  const times = [...series.slowest, ...series.timeUsed].sort((a, b) => b.at - a.at);
  const configuration = await subject.configuration().catch(() => undefined);
  const logGroup = logGroupOf(configuration ?? { FunctionName: subject.localFunction!.name });
  const logs = session.command('aws', 'logs', 'tail', logGroup, '--since', '1h');
  const explain = session.command('npx', 'cdk-scale-in', 'explain', group.name);

  const total = (points: Points) => points.reduce((sum, { value }) => sum + value, 0);
  const last = ([{ at }]: Points) => `the last ${duration(now - at)} ago`;
  // Trouble blocks scale-in until a call goes well. Auto Scaling retries at once, so that is often in the same minute.
  const found = ([{ at }]: Points) => {
    if (!(times[0]?.at > at || hadGoodCall(series, at))) return blocker;
    return now - at < RECENT ? fault : warning;
  };
  const [errors, throttles, unavailable] = [series.errors, series.throttles, series.unavailable]
    .map((points) => points.filter(({ value }) => value > 0));

  if (errors.length > 0) {
    const problem = `${counted(total(errors), 'call')} failed in the last hour, ${last(errors)}. A failed call terminates nothing.`;
    yield found(errors)('errors', problem, 'Read the function\'s log.', logs);
  }
  if (throttles.length > 0) {
    const problem = `Lambda throttled ${counted(total(throttles), 'call')} in the last hour, ${last(throttles)}.`;
    yield found(throttles)('throttles', problem, 'Reserve a concurrency of 4 or more for the function, or raise the account\'s quota.');
  }

  const late = times.filter(({ value }) => value >= CALLER_TIMEOUT_MS);
  const slowest = Math.round(Math.max(0, ...times.map(({ value }) => value)));
  if (slowest > ANSWER_WITHIN_MS) {
    const problem = `The slowest call of the last hour took ${slowest} ms, and Auto Scaling hangs up at ${CALLER_TIMEOUT_MS} ms, cold start included.`;
    yield (late.length > 0 ? found(late) : warning)('slow-calls', problem, 'Look in the log for what was slow, or give the function more memory.', logs);
  }
  if (unavailable.length > 0) {
    const problem = `The function could not read ${counted(total(unavailable), 'fact')} in the last hour, ${last(unavailable)}. Instances stay when in doubt.`;
    yield warning('source-failing', problem, 'The log names the signal and its error.', logs);
  }

  const [refreshBlocked, blocked] = [series.refreshBlocked, series.blocked].map((points) => blockedFor(points, now));
  const seeRules = 'See which rule holds each instance.';
  if (refreshBlocked) {
    const problem = `The rules have held back an instance refresh for ${atLeast(refreshBlocked)}, and a refresh fails after an hour.`;
    // A refresh that waits a few minutes for an instance to finish its work is the rules at work.
    const level = refreshBlocked < RECENT ? warning : fault;
    yield level('refresh-blocked', problem, seeRules, `${explain} --cause INSTANCE_REFRESH`);
  } else if (blocked) {
    yield warning('blocked', `The rules have let no instance go for ${atLeast(blocked)}, though Auto Scaling keeps asking.`, seeRules, explain);
  }
  // Auto Scaling does not call the function about instances that are protected from scale-in.
  const hasCandidates = group.inService.some(({ ProtectedFromScaleIn }) => !ProtectedFromScaleIn);
  if (times.length + errors.length + throttles.length === 0 && group.surplus > 0 && hasCandidates) {
    yield warning(
      'not-called',
      'The function has not been called in the last hour, though the group is above its desired capacity.',
      'Metrics come a minute or two late. If it lasts longer, read the group\'s activities.',
      subject.groupCommand('describe-scaling-activities', '--max-items', '5'),
    );
  }
};
