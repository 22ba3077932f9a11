import { App, Stack, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';

/** A stack with a VPC and an L2 group, as a user has them before adding this library. */
export function stackWithGroup(
  groupProps: Partial<autoscaling.AutoScalingGroupProps> = {},
  stackProps: StackProps = {},
) {
  const app = new App({ context: { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true } });
  const stack = new Stack(app, 'Fleet', stackProps);
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, natGateways: 1 });
  const machine
    = groupProps.launchTemplate || groupProps.mixedInstancesPolicy
      ? {}
      : { instanceType: new ec2.InstanceType('m7g.large'), machineImage: ec2.MachineImage.latestAmazonLinux2023() };
  const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Group', {
    vpc,
    maxCapacity: 10,
    ...machine,
    ...groupProps,
  });
  return { app, stack, vpc, autoScalingGroup };
}
