import { defaultEndpointResolver } from '@aws-sdk/client-cloudwatch/dist-es/endpoint/endpointResolver';
import type { Fact, MetricSettings } from '../../src/core/signal-settings';
import { jsonProtocol } from '../aws/json-protocol';
import { chunks, type ReadContext, type SignalReader } from './reader';

interface Page {
  MetricDataResults: Array<{ Id: string; StatusCode?: string; Values?: unknown[]; Timestamps?: number[] }>;
  NextToken?: string;
}

const cloudWatch = jsonProtocol({
  signingName: 'monitoring',
  target: 'GraniteServiceVersion20100801',
  version: '1.0',
  headers: { 'x-amzn-query-mode': 'true' },
  resolveEndpoint: defaultEndpointResolver,
});

const METRICS_PER_REQUEST = 500;
const PERIODS = 3;
/** A value that protects is bought again this soon, since a new datapoint can arrive at any point of a long period. */
const PROTECTING_MAX_AGE_SECONDS = 60;

/**
 * CloudWatch counts periods from the start, which it rounds down to the minute, so an unrounded end leaves a sliver as the newest datapoint.
 * A total needs its whole period. Any other statistic of a long period takes in the current minute, in which a job may just have begun.
 */
function endOfNewestPeriod({ period, statistic }: MetricSettings, now: number): number {
  const step = Math.min(period, 60);
  const isTotal = /^(Sum|SampleCount|t[cs])/i.test(statistic);
  return (period > 60 && !isTotal ? Math.ceil : Math.floor)(now / 1000 / step) * step;
}

async function buy(settings: MetricSettings, ids: readonly string[], context: ReadContext, put: (id: string, fact: Fact) => void): Promise<void> {
  const { namespace, name, statistic, period, instanceDimension, groupDimension, dimensions, ifMissing } = settings;
  const fixed = Object.entries({ ...dimensions, ...(groupDimension && { [groupDimension]: context.groupName }) })
    .map(([Name, Value]) => ({ Name, Value }));
  const EndTime = endOfNewestPeriod(settings, context.now);
  const request = {
    MetricDataQueries: ids.map((Value, n) => ({
      Id: `m${n}`,
      MetricStat: {
        Metric: { Namespace: namespace, MetricName: name, Dimensions: [{ Name: instanceDimension, Value }, ...fixed] },
        Period: period,
        Stat: statistic,
      },
    })),
    StartTime: EndTime - PERIODS * period,
    EndTime,
    ScanBy: 'TimestampDescending',
  };

  const open = new Map(ids.map((id, n) => [`m${n}`, id]));
  let NextToken: string | undefined;
  do {
    const page: Page = await context.send(cloudWatch<Page>('GetMetricData', { ...request, NextToken }));
    for (const { Id, StatusCode, Values: [newest] = [], Timestamps } of page.MetricDataResults) {
      const id = open.get(Id);
      // Pages run newest first, so a partial result's first value is the newest; a failed one's need not be.
      if (id === undefined || !(StatusCode === 'Complete' || (StatusCode === 'PartialData' && newest !== undefined && page.NextToken))) continue;
      // A datapoint's timestamp is the start of its period, in seconds.
      const tooOld = context.since !== undefined && newest !== undefined && !((Timestamps?.[0] ?? 0) * 1000 >= context.since);
      if (tooOld) context.failed(new Error('its newest datapoint is of a period that began before this step'));
      put(id, newest === undefined ? ifMissing ?? 'missing' : Number.isFinite(newest) && !tooOld ? newest as number : 'missing');
      open.delete(Id);
    }
    NextToken = page.NextToken;
  } while (NextToken && open.size > 0);
  if (open.size > 0) throw new Error(`CloudWatch gave no complete result for ${open.size} of ${ids.length} metrics`);
}

/** CloudWatch charges by the metric, so values are kept between calls while they cannot have changed much. */
export const read: SignalReader<MetricSettings> = async (settings, { ids, protects, put }, context) => {
  const { now } = context;
  const maxAge = 1000 * (protects ? Math.min(settings.period, PROTECTING_MAX_AGE_SECONDS) : settings.period);
  const bought = context.warm.get(JSON.stringify([settings, settings.groupDimension && context.groupName]), () => new Map<string, [Fact, number]>());
  for (const [id, [, at]] of bought) if (at > now || now - at >= maxAge) bought.delete(id);

  const toBuy: string[] = [];
  for (const id of ids) {
    const kept = bought.get(id);
    if (kept) put(id, kept[0]);
    else toBuy.push(id);
  }
  const purchases: Array<Promise<void>> = [];
  for (const batch of chunks(toBuy, METRICS_PER_REQUEST)) {
    // Lets the last request leave, so that it travels while this one is written and signed.
    if (purchases.length > 0) await new Promise(setImmediate);
    purchases.push(buy(settings, batch, context, (id, fact) => {
      bought.set(id, [fact, now]);
      put(id, fact);
    }).catch(context.failed));
  }
  await Promise.all(purchases);
};
