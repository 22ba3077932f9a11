import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';

export const INSTANCE_TYPE = new ec2.InstanceType('t3.micro');

/** Public subnets spare the test a NAT gateway. No port is open. */
export function network(scope: Construct): ec2.Vpc {
  return new ec2.Vpc(scope, 'Vpc', {
    maxAzs: 2,
    subnetConfiguration: [{ name: 'Public', subnetType: ec2.SubnetType.PUBLIC }],
  });
}

export function machine(scope: Construct, vpc: ec2.IVpc): ec2.LaunchTemplate {
  return new ec2.LaunchTemplate(scope, 'Machine', {
    instanceType: INSTANCE_TYPE,
    machineImage: ec2.MachineImage.latestAmazonLinux2023(),
    role: new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
    securityGroup: new ec2.SecurityGroup(scope, 'Access', { vpc }),
    userData: ec2.UserData.forLinux(),
    requireImdsv2: true,
  });
}

/** A group that starts with `size` capacity units. */
export function group(
  scope: Construct,
  id: string,
  size: number,
  props: autoscaling.AutoScalingGroupProps,
): autoscaling.AutoScalingGroup {
  return new autoscaling.AutoScalingGroup(scope, id, { minCapacity: size, maxCapacity: 2 * size, ...props });
}
