import { Duration, Stack, Validations, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, Preference, Protection, Signal } from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * Spot and On-Demand workers.
 * Scale-in spares tagged and new instances, takes the idlest, and raises an alarm if it stalls.
 */
export class BasicStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const onCall = new sns.Topic(this, 'OnCall', { enforceSSL: true });
    // enforceSSL replaces the topic's default policy, which is what lets alarms publish.
    onCall.grantPublish(
      new iam.ServicePrincipal('cloudwatch.amazonaws.com', {
        conditions: { StringEquals: { 'aws:SourceAccount': this.account } },
      }),
    );

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Workers', {
      vpc,
      minCapacity: 2,
      maxCapacity: 20,
      mixedInstancesPolicy: {
        launchTemplate: new ec2.LaunchTemplate(this, 'Worker', {
          machineImage: ec2.MachineImage.latestAmazonLinux2023({ cpuType: ec2.AmazonLinuxCpuType.ARM_64 }),
          securityGroup: new ec2.SecurityGroup(this, 'WorkerAccess', { vpc }),
          blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
          requireImdsv2: true,
        }),
        launchTemplateOverrides: ['m7g.large', 'm6g.large'].map((type) => ({
          instanceType: new ec2.InstanceType(type),
        })),
        instancesDistribution: {
          onDemandPercentageAboveBaseCapacity: 50,
          spotAllocationStrategy: autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED,
        },
      },
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    Validations.of(autoScalingGroup).acknowledge({ id: 'AwsSolutions-EC26', reason: 'The volume is encrypted, but cdk-nag does not read a mixed policy.' });
    autoScalingGroup.scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 60 });

    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      protect: [Protection.tagged('keep'), Protection.youngerThan(Duration.minutes(10))],
      prefer: [Preference.lowest(Signal.cpuUtilization())],
      fallbackPolicies: [autoscaling.TerminationPolicy.OLDEST_INSTANCE],
    }).addAlarms({ actions: [new SnsAction(onCall)] });
  }
}
