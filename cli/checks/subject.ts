import {
  DescribeLifecycleHooksCommand,
  paginateDescribeScalingActivities,
  type Activity,
} from '@aws-sdk/client-auto-scaling';
import { LambdaClient } from '@aws-sdk/client-lambda';
import type { FunctionArn } from '../aws/arn';
import type { Group } from '../aws/group';
import { readFunction } from '../aws/policy-function';
import type { Session } from '../aws/session';
import { deployedRules } from '../deployed-settings';
import { once } from '../once';
import { EventRules } from './event-rules';
import { readScalingPolicies, readSchedules } from './scaling';
import { readWaits, type Focus } from './wait-reader';

/** Of 100 each. They share a rate limit with everything else that the account asks of Auto Scaling. */
const MAX_ACTIVITY_PAGES = 30;

/** The group under examination, and the reads that several checks share. */
export class Subject {
  public readonly now = Date.now();
  public readonly lambda: LambdaClient;
  public readonly eventRules: EventRules;
  /** The policy function, unless it is out of reach in another region or account. */
  public readonly localFunction?: FunctionArn;

  public readonly configuration = once(async () => this.localFunction && readFunction(this.lambda, this.localFunction));

  /** The policy function's rules, if it is the bundled one. */
  public readonly settings = once(async () => {
    const configuration = await this.configuration();
    return configuration && deployedRules(configuration);
  });

  public readonly hooks = once(async () => {
    const command = new DescribeLifecycleHooksCommand({ AutoScalingGroupName: this.group.name });
    return (await this.session.autoScaling.send(command)).LifecycleHooks ?? [];
  });

  /** All those in progress, which AWS lists first, and then the newest that have ended. */
  public readonly activities = once(async () => {
    const pages: Activity[][] = [];
    const input = { AutoScalingGroupName: this.group.name };
    const paginator = paginateDescribeScalingActivities({ client: this.session.autoScaling }, input);
    for await (const { Activities = [] } of paginator) {
      if (pages.push(Activities) === MAX_ACTIVITY_PAGES || Activities.at(-1)?.EndTime) break;
    }
    return pages.flat();
  });

  public readonly scalingPolicies = once(() => readScalingPolicies(this));
  public readonly schedules = once(() => readSchedules(this));
  public readonly waits = once(() => readWaits(this, this.focus));

  constructor(public readonly session: Session, public readonly group: Group, private readonly focus: Focus = {}) {
    this.lambda = session.client(LambdaClient, 'lambda');
    this.eventRules = new EventRules(this);
    const { policyFunction: fn, region, account } = group;
    this.localFunction = fn?.region === region && fn.account === account ? fn : undefined;
  }

  public isSuspended(process: string): boolean {
    return (this.group.described.SuspendedProcesses ?? []).some(({ ProcessName }) => ProcessName === process);
  }

  /** An AWS CLI command on this group. */
  public groupCommand(operation: string, ...words: string[]): string {
    const { session, group } = this;
    return session.command('aws', 'autoscaling', operation, '--auto-scaling-group-name', group.name, ...words);
  }
}
