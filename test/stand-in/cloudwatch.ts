import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, json } from './wire';

export const cloudWatchState = () => ({
  /** Metrics asked for so far, which is what CloudWatch charges by. */
  bought: 0,
  /** Results on a page. CloudWatch may end one early. */
  pageSize: 500,
  /** A status other than `Complete` for a query. */
  status: (_metric: any): string | undefined => undefined,
  /** Values, newest first, of a metric that is not an instance's own. */
  values: (_metricStat: any): number[] => [],
  /** In place of any other values: datapoints, newest first, at seconds since the epoch and at most one to a period. */
  datapoints: undefined as (() => Array<{ at: number; value: number }>) | undefined,
});

export const cloudWatch: Api = {
  service: 'cloudwatch',
  signingName: 'monitoring',
  protocol: json,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  rate: { burst: 500, perSecond: 500 },
  operations: {
    GetMetricData: ({ MetricDataQueries: queries, StartTime, EndTime, NextToken, ScanBy }, { account }) => {
      const refuse = (message: string) => new AwsError('ValidationError', message);
      if (!queries?.length || queries.length > 500) throw refuse('The collection MetricDataQueries must have 1 to 500 entries.');
      if (!(StartTime < EndTime)) throw refuse('The parameter StartTime must be less than parameter EndTime.');
      if (new Set(queries.map(({ Id }: any) => Id)).size < queries.length)
        throw refuse('The values for parameter id must be unique.');
      if (queries.some(({ Id }: any) => !/^[a-z]\w*$/.test(Id))) throw refuse('The value for parameter id is not matching the expected pattern.');

      const state = account.state(cloudWatchState);
      const { page, next } = pageOf<any>(queries, NextToken, state.pageSize);
      state.bought += page.length;
      const MetricDataResults = page.map(({ Id, MetricStat }) => {
        const { MetricName, Dimensions = [] } = MetricStat.Metric;
        const newest = account.instances.get(Dimensions.find(({ Name }: any) => Name === 'InstanceId')?.Value)?.metrics[
          MetricName
        ];
        const StatusCode = state.status(MetricStat.Metric) ?? 'Complete';
        if (state.datapoints) {
          const points = state.datapoints().filter(({ at }) => at >= StartTime && at < EndTime);
          if (ScanBy === 'TimestampAscending') points.reverse();
          const Timestamps = points.map(({ at }) => at - ((at - StartTime) % MetricStat.Period));
          return { Id, Label: MetricName, Timestamps, Values: points.map(({ value }) => value), StatusCode };
        }
        // Older datapoints run against the newest, so that reading the wrong end gives the wrong answer.
        const Values
          = StatusCode !== 'Complete'
            ? []
            : newest === undefined
              ? [...state.values(MetricStat)]
              : [newest, 100 - newest, 100 - newest];
        const Timestamps = Values.map((_, n) => Math.floor(EndTime) - (n + 1) * MetricStat.Period);
        if (ScanBy === 'TimestampAscending') [Values, Timestamps].forEach((list) => list.reverse());
        return { Id, Label: MetricName, Timestamps, Values, StatusCode };
      });
      return { MetricDataResults, Messages: [], NextToken: next };
    },
  },
};
