import { Token, type Duration } from 'aws-cdk-lib';
import type { MetricSettings } from '../core/signal-settings';
import { EVERYTHING } from '../private/bundled-function';
import { checkNumber, checkText, fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import type { SignalDefinition } from './definition';

/** How to read a CloudWatch metric. */
export interface MetricSignalOptions {
  /**
   * The statistic over each period, such as `Average`, `Maximum` or `p90`.
   *
   * @default "Average"
   */
  readonly statistic?: string;

  /**
   * The length of a datapoint: 1, 5, 10, 20 or 30 seconds, or whole minutes.
   *
   * The newest datapoint of the last three periods counts. EC2's own metrics are looked for over at least 15 minutes.
   *
   * @default Duration.minutes(5), which suits EC2's basic monitoring
   */
  readonly period?: Duration;

  /**
   * The value of an instance that has no datapoint.
   *
   * @default - it has no value, so a protection holds it and a preference ranks it last
   */
  readonly ifMissing?: number;
}

/** A CloudWatch metric that each instance has. */
export interface MetricSignalProps extends MetricSignalOptions {
  /** The metric's namespace, such as `CWAgent`. */
  readonly metricNamespace: string;

  /** The metric's name, such as `mem_used_percent`. */
  readonly metricName: string;

  /**
   * The dimension that holds the instance id.
   *
   * @default "InstanceId"
   */
  readonly instanceDimension?: string;

  /**
   * The metric's other dimensions. CloudWatch finds a metric only by all of them. One may be the group's own name.
   *
   * @default - none
   */
  readonly dimensionsMap?: Record<string, string>;
}

const STATISTICS = ['Average', 'Minimum', 'Maximum', 'Sum', 'SampleCount', 'IQM'];
const EXTENDED_STATISTIC = /^((p|tm|wm|tc|ts)(100|\d\d?(\.\d+)?)|(TM|WM|TC|TS|PR)\([\d.%]*:[\d.%]*\))$/;

function settingsOf({ scope, group }: Pick<SignalHost, 'scope' | 'group'>, props: MetricSignalProps): MetricSettings {
  const { metricNamespace, metricName, instanceDimension = 'InstanceId', ifMissing } = props;
  // The function cannot refer to the group, which waits for it, so the name is filled in at run time.
  const dimensions = Object.entries(props.dimensionsMap ?? {});
  const groupDimension = dimensions.find(([, value]) => group.isName(value))?.[0];
  checkText(scope, 'metricNamespace', metricNamespace, 255);
  checkText(scope, 'metricName', metricName, 255);
  checkText(scope, 'instanceDimension', instanceDimension, 255);
  checkNumber(scope, 'ifMissing', ifMissing);
  for (const [name, value] of dimensions) {
    checkText(scope, `dimension ${name}`, value, 1024);
    if (name === instanceDimension) {
      fail(scope, `dimensionsMap sets ${name}, which is filled in at run time. Leave it out.`);
    }
  }

  const given = props.statistic ?? 'Average';
  const statistic = STATISTICS.find((name) => name.toLowerCase() === given.toLowerCase()) ?? given;
  if (!Token.isUnresolved(statistic) && !STATISTICS.includes(statistic) && !EXTENDED_STATISTIC.test(statistic)) {
    fail(scope, `statistic is "${given}", but must be one of ${STATISTICS.join(', ')}, or an extended one such as p90.`);
  }
  const period = props.period?.toSeconds({ integral: false }) ?? 300;
  if (!Token.isUnresolved(period) && ![1, 5, 10, 20, 30].includes(period) && !(period > 0 && period % 60 === 0)) {
    fail(scope, `period is ${period} seconds, but must be 1, 5, 10, 20 or 30 seconds, or whole minutes.`);
  }

  return {
    kind: 'metric',
    namespace: metricNamespace,
    name: metricName,
    statistic,
    period,
    instanceDimension,
    groupDimension,
    dimensions: props.dimensionsMap && Object.fromEntries(dimensions.filter(([name]) => name !== groupDimension)),
    ifMissing,
  };
}

/** @internal */
export function metricSignal(props: MetricSignalProps): SignalDefinition<MetricSettings> {
  return {
    settings: (host) => settingsOf(host, props),
    grant: ({ handler }) => handler.allow(['cloudwatch:GetMetricData'], EVERYTHING),
  };
}
