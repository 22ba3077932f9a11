import { Duration, Stack, Validations, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, DrainHook, HookStep, Preference, Signal } from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * ECS hosts. Scale-in takes those with the fewest tasks, two at a time, and each waits until its tasks have stopped.
 */
export class EcsClusterStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const cluster = new ecs.Cluster(this, 'Cluster', { vpc, containerInsightsV2: ecs.ContainerInsights.ENABLED });
    const role = new iam.Role(this, 'HostRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Hosts', {
      vpc,
      minCapacity: 2,
      maxCapacity: 40,
      launchTemplate: new ec2.LaunchTemplate(this, 'Host', {
        instanceType: new ec2.InstanceType('m7i.xlarge'),
        machineImage: ecs.EcsOptimizedImage.amazonLinux2023(),
        role,
        securityGroup: new ec2.SecurityGroup(this, 'HostAccess', { vpc }),
        userData: ec2.UserData.forLinux(),
        blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
        requireImdsv2: true,
      }),
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    cluster.addAsgCapacityProvider(new ecs.AsgCapacityProvider(this, 'Capacity', {
      autoScalingGroup,
      // It would hide from the policy every host that has a task.
      enableManagedTerminationProtection: false,
      // With this off, CDK adds a drain hook of its own, which gives up after five minutes.
      enableManagedDraining: true,
    }));
    Validations.of(role).acknowledge({ id: 'AwsSolutions-IAM5', reason: 'CDK grants the ECS agent actions that take no resource.' });

    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      prefer: [Preference.lowest(Signal.ecsTasks(cluster)), Preference.highest(Signal.age())],
      maxTerminating: 2,
    }).addAlarms();
    new DrainHook(this, 'Drain', { autoScalingGroup, steps: [HookStep.drainEcs(cluster)], timeout: Duration.hours(2) });
  }
}
