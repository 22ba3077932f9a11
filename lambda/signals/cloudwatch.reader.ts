import { defaultEndpointResolver } from '@aws-sdk/client-cloudwatch/dist-es/endpoint/endpointResolver';
import { lookBackOf } from '../../src/core/metric-window';
import type { Fact, MetricSettings } from '../../src/core/signal-settings';
import { jsonProtocol } from '../aws/json-protocol';
import { Batches } from './batches';
import type { ReadContext, Reading, SignalReader } from './reader';

interface Result {
  Id: string;
  StatusCode?: string;
  Values?: unknown[];
  /** The start of each datapoint's period, in seconds since the epoch. */
  Timestamps?: number[];
}

interface Page {
  MetricDataResults: Result[];
  NextToken?: string;
}

const cloudWatch = jsonProtocol({
  signingName: 'monitoring',
  target: 'GraniteServiceVersion20100801',
  version: '1.0',
  headers: { 'x-amzn-query-mode': 'true' },
  resolveEndpoint: defaultEndpointResolver,
});

const LIMITS = { largest: 500, requests: 80 };
/** A value that protects is bought again this soon, since a new datapoint can arrive at any point of a long period. */
const PROTECTING_MAX_AGE_SECONDS = 60;

/** The time in which to look for the newest datapoint, in seconds since the epoch. */
function windowOf(settings: MetricSettings, now: number) {
  const { period, statistic } = settings;
  // CloudWatch counts periods from the start, which it rounds down to the minute. So the end is rounded too, or the
  // newest datapoint would cover only a sliver of time. A total needs its whole period. Any other statistic of a long
  // period takes in the current minute, in which a job may just have begun.
  const step = Math.min(period, 60);
  const isTotal = /^(Sum|SampleCount|t[cs])/i.test(statistic);
  const EndTime = (period > 60 && !isTotal ? Math.ceil : Math.floor)(now / 1000 / step) * step;
  return { StartTime: EndTime - lookBackOf(settings), EndTime };
}

function queriesFor(settings: MetricSettings, ids: readonly string[], groupName: string) {
  const { namespace, name, statistic, period, instanceDimension, groupDimension, dimensions } = settings;
  const fixed = Object.entries({ ...dimensions, ...(groupDimension && { [groupDimension]: groupName }) })
    .map(([Name, Value]) => ({ Name, Value }));
  return ids.map((Value, n) => ({
    Id: `m${n}`,
    MetricStat: {
      Metric: { Namespace: namespace, MetricName: name, Dimensions: [{ Name: instanceDimension, Value }, ...fixed] },
      Period: period,
      Stat: statistic,
    },
  }));
}

function factOf({ Values: [newest] = [], Timestamps }: Result, settings: MetricSettings, context: ReadContext): Fact {
  if (newest === undefined) return settings.ifMissing ?? 'missing';
  if (context.since !== undefined && !((Timestamps?.[0] ?? 0) * 1000 >= context.since)) {
    context.failed(new Error('its newest datapoint is of a period that began before this step'));
    return 'missing';
  }
  return Number.isFinite(newest) ? newest as number : 'missing';
}

async function buy(settings: MetricSettings, ids: readonly string[], context: ReadContext, put: Reading['put']) {
  const MetricDataQueries = queriesFor(settings, ids, context.groupName);
  const request = { MetricDataQueries, ...windowOf(settings, context.now), ScanBy: 'TimestampDescending' };
  const open = new Map(ids.map((id, n) => [`m${n}`, id]));
  let NextToken: string | undefined;
  do {
    const page: Page = await context.send(cloudWatch<Page>('GetMetricData', { ...request, NextToken }));
    for (const result of page.MetricDataResults) {
      const id = open.get(result.Id);
      // Pages run newest first, so a result that goes on to the next page starts with the newest value.
      const goesOn = result.StatusCode === 'PartialData' && result.Values?.length && page.NextToken;
      if (id === undefined || !(result.StatusCode === 'Complete' || goesOn)) continue;
      put(id, factOf(result, settings, context));
      open.delete(result.Id);
    }
    NextToken = page.NextToken;
  } while (NextToken && open.size > 0);
  if (open.size > 0) throw new Error(`CloudWatch gave no complete result for ${open.size} of ${ids.length} metrics`);
}

/** CloudWatch charges by the metric, so values are kept between calls while they cannot have changed much. */
export const read: SignalReader<MetricSettings> = async (settings, reading, context) => {
  const { now } = context;
  const maxAge = 1000 * Math.min(settings.period, reading.protects ? PROTECTING_MAX_AGE_SECONDS : Infinity);
  const metric = JSON.stringify([settings, settings.groupDimension && context.groupName]);
  const bought = context.warm.get(metric, () => new Map<string, { fact: Fact; at: number }>());
  for (const [id, { at }] of bought) if (at > now || now - at >= maxAge) bought.delete(id);

  const toBuy: string[] = [];
  for (const id of reading.ids) {
    const kept = bought.get(id);
    if (kept) reading.put(id, kept.fact);
    else toBuy.push(id);
  }
  const keep = (id: string, fact: Fact) => {
    bought.set(id, { fact, at: now });
    reading.put(id, fact);
  };
  const batches = Batches.of(context, metric, LIMITS);
  const purchases: Array<Promise<void>> = [];
  for (const batch of batches.split({ ...reading, ids: toBuy })) {
    // Lets the last request leave, so that it travels while this one is written and signed.
    if (purchases.length > 0) await new Promise(setImmediate);
    purchases.push(batches.watch(batch, buy(settings, batch, context, keep)).catch(context.failed));
  }
  await Promise.all(purchases);
};
