import { Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { Group } from '../private/group';
import { once } from './alarms';
import type { DashboardOptions } from './options';

/**
 * One construct's part of a dashboard.
 *
 * @internal
 */
export interface Section {
  /** Metrics by the title of their graph. */
  readonly graphs: Record<string, cloudwatch.IMetric[]>;
  readonly logGroup?: logs.ILogGroup;
  /** Logs Insights queries by name. All are saved, and the first is shown. */
  readonly queries: Record<string, string[]>;
}

const WIDTH = 24;

/** @internal */
export function createDashboard(
  scope: Construct,
  group: Group,
  { graphs, logGroup, queries }: Section,
  options: DashboardOptions,
): cloudwatch.Dashboard {
  const parent = once(scope, 'Dashboard', 'addDashboard');
  const dashboard = options.dashboard ?? new cloudwatch.Dashboard(parent, 'Default');
  group.shareCondition(parent);
  const markdown = `## ${scope.node.path.replace(/[^\w\s/]|_/g, '\\$&')}`;
  dashboard.addWidgets(new cloudwatch.TextWidget({ markdown, width: WIDTH, height: 1 }));
  const width = Math.floor(WIDTH / Object.keys(graphs).length);
  dashboard.addWidgets(...Object.entries(graphs)
    .map(([title, left]) => new cloudwatch.GraphWidget({ title, left, width, leftYAxis: { min: 0 } })));
  if (!logGroup) return dashboard;

  const logGroupNames = [logGroup.logGroupName];
  const [[title, queryLines]] = Object.entries(queries);
  dashboard.addWidgets(new cloudwatch.LogQueryWidget({ title, logGroupNames, queryLines, width: WIDTH }));
  const { id, addr } = scope.node;
  const folder = `cdk-scale-in/${Stack.of(scope).stackName}/${id.slice(0, 60)}-${addr.slice(2, 8)}`;
  for (const [name, lines] of Object.entries(queries)) {
    const queryString = lines.join('\n| ');
    new logs.CfnQueryDefinition(parent, name, { name: `${folder}/${name}`, logGroupNames, queryString });
  }
  return dashboard;
}
