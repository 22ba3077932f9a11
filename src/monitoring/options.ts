import type { Duration } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';

/** Where alarms go. */
export interface AlarmOptions {
  /**
   * What each alarm does when it fires, such as an `SnsAction`.
   *
   * @default - nothing; the alarms only change state
   */
  readonly actions?: cloudwatch.IAlarmAction[];

  /**
   * What each alarm does when it recovers.
   *
   * @default - nothing
   */
  readonly okActions?: cloudwatch.IAlarmAction[];

  /**
   * Where your team keeps its copy of the runbook. Each alarm's description links to its entry there.
   *
   * @default - the copy in the npm package, `cdk-scale-in/docs/runbook.md`
   */
  readonly runbookUrl?: string;
}

/** Where a policy's alarms go, and how patient they are. */
export interface PolicyAlarmOptions extends AlarmOptions {
  /**
   * How long scale-in may make no progress before `ScaleInBlocked` or `ScaleInStalled` fires, up to a day.
   *
   * Set it above your longest protected job or closed window.
   *
   * @default Duration.hours(1)
   */
  readonly blockedFor?: Duration;

  /**
   * The same for an instance refresh and `RefreshBlocked`, up to 45 minutes: Auto Scaling fails the refresh after an
   * hour.
   *
   * @default Duration.minutes(15)
   */
  readonly refreshBlockedFor?: Duration;
}

/** Where the widgets go. */
export interface DashboardOptions {
  /**
   * A dashboard to add them to, such as the one that another `addDashboard()` returned.
   *
   * @default - a new one
   */
  readonly dashboard?: cloudwatch.Dashboard;
}
