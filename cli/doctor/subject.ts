import { DescribeLifecycleHooksCommand, paginateDescribeScalingActivities, type Activity } from '@aws-sdk/client-auto-scaling';
import { LambdaClient } from '@aws-sdk/client-lambda';
import type { FunctionArn } from '../aws/arn';
import type { Group } from '../aws/group';
import { readFunction } from '../aws/policy-function';
import type { Session } from '../aws/session';
import { EventRules } from './event-rules';
import { once } from './once';

/** Of 100 each. They share a rate limit with everything else that the account asks of Auto Scaling. */
const MAX_ACTIVITY_PAGES = 30;

/** The group under examination, and the reads that several checks share. */
export class Subject {
  public readonly now = Date.now();
  public readonly lambda: LambdaClient;
  public readonly rules: EventRules;
  /** The policy function, unless it is out of reach in another region or account. */
  public readonly localFunction?: FunctionArn;

  public readonly configuration = once(async () => this.localFunction && readFunction(this.lambda, this.localFunction));

  public readonly hooks = once(async () =>
    (await this.session.autoScaling.send(new DescribeLifecycleHooksCommand({ AutoScalingGroupName: this.group.name }))).LifecycleHooks ?? []);

  /** All those in progress, which AWS lists first, and then the newest that have ended. */
  public readonly activities = once(async () => {
    const pages: Activity[][] = [];
    const client = this.session.autoScaling;
    for await (const { Activities = [] } of paginateDescribeScalingActivities({ client }, { AutoScalingGroupName: this.group.name })) {
      if (pages.push(Activities) === MAX_ACTIVITY_PAGES || Activities.at(-1)?.EndTime) break;
    }
    return pages.flat();
  });

  constructor(public readonly session: Session, public readonly group: Group) {
    this.lambda = session.client(LambdaClient, 'lambda');
    this.rules = new EventRules(this);
    const { policyFunction, region, account } = group;
    this.localFunction = policyFunction?.region === region && policyFunction.account === account ? policyFunction : undefined;
  }

  /** An AWS CLI command on this group. */
  public groupCommand(operation: string, ...words: string[]): string {
    return this.session.command('aws', 'autoscaling', operation, '--auto-scaling-group-name', this.group.name, ...words);
  }
}
