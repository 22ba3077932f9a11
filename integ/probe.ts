import { ExpectedResult, type IApiCall, type IDeployAssert } from '@aws-cdk/integ-tests-alpha';
import { Duration } from 'aws-cdk-lib';
import type { IAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';

/** Calls to AWS about one group, each made after the one before it. */
export class Probe {
  private last?: IApiCall;
  private readonly name: string;

  constructor(private readonly assertions: IDeployAssert, group: IAutoScalingGroup) {
    this.name = group.autoScalingGroupName;
  }

  public call(service: string, api: string, parameters: object, outputPaths?: string[]): IApiCall {
    const call = this.assertions.awsApiCall(service, api, parameters, outputPaths);
    this.last?.next(call);
    return this.last = call;
  }

  /** Repeats the call until its reply holds `expected`. A list in `expected` fixes that list's length too. */
  public until(service: string, api: string, parameters: object, expected: object): IApiCall {
    return this.call(service, api, parameters)
      .expect(ExpectedResult.objectLike(expected))
      .waitForAssertions({ totalTimeout: Duration.minutes(30), interval: Duration.seconds(15) });
  }

  /** Waits until the group has exactly these members, all in service. */
  public untilMembers(members: object[]): void {
    const Instances = members.map((member) => ({ ...member, LifecycleState: 'InService' }));
    this.until(
      'AutoScaling',
      'describeAutoScalingGroups',
      { AutoScalingGroupNames: [this.name] },
      { AutoScalingGroups: [{ Instances }] },
    );
  }

  public untilSize(instances: number): void {
    this.untilMembers(Array(instances).fill({}));
  }

  public firstMember(): string {
    const path = 'AutoScalingGroups.0.Instances.0.InstanceId';
    return this.call('AutoScaling', 'describeAutoScalingGroups', { AutoScalingGroupNames: [this.name] }, [
      path,
    ]).getAttString(path);
  }

  public update(changes: object): void {
    this.call('AutoScaling', 'updateAutoScalingGroup', { AutoScalingGroupName: this.name, ...changes });
  }

  public scaleInTo(capacity: number): void {
    this.update({ MinSize: 0, DesiredCapacity: capacity });
  }

  /** Replaces every member, and waits until that has succeeded. */
  public refresh(): void {
    const AutoScalingGroupName = this.name;
    this.call('AutoScaling', 'startInstanceRefresh', {
      AutoScalingGroupName,
      Preferences: { MinHealthyPercentage: 50, InstanceWarmup: 0 },
    });
    this.until(
      'AutoScaling',
      'describeInstanceRefreshes',
      { AutoScalingGroupName },
      { InstanceRefreshes: [{ Status: 'Successful' }] },
    );
  }

  /** Runs a script on an instance, and expects each line to succeed. */
  public run(InstanceId: string, lines: string[]): void {
    const command = {
      InstanceIds: [InstanceId],
      DocumentName: 'AWS-RunShellScript',
      Parameters: { commands: ['set -e', ...lines] },
    };
    const CommandId = this.call('SSM', 'sendCommand', command, ['Command.CommandId']).getAttString('Command.CommandId');
    this.until('SSM', 'listCommandInvocations', { CommandId }, { CommandInvocations: [{ Status: 'Success' }] });
  }
}
