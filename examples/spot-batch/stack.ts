import { Duration, Stack, Validations, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, DrainHook, HookStep, Preference, Signal } from 'cdk-scale-in';
import type { Construct } from 'constructs';

const VCPUS = { 'c7g.2xlarge': 8, 'c6g.2xlarge': 8, 'c7g.4xlarge': 16, 'c6g.4xlarge': 16, 'c7g.8xlarge': 32 };

/**
 * Spot batch workers, with capacity counted in vCPUs.
 * Each publishes the seconds of work that it has not yet checkpointed.
 *
 * Scale-in takes those with the least to lose.
 * Scale-in, Capacity Rebalancing and a Spot warning all make a worker checkpoint first.
 */
export class SpotBatchStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 3, natGateways: 1, flowLogs: { All: {} } });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Workers', {
      vpc,
      minCapacity: 0,
      maxCapacity: 4096,
      capacityRebalance: true,
      mixedInstancesPolicy: {
        launchTemplate: new ec2.LaunchTemplate(this, 'Worker', {
          // Your image build publishes the id of the worker's image here.
          machineImage: ec2.MachineImage.fromSsmParameter('/batch-worker/image'),
          role: new iam.Role(this, 'WorkerRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
          securityGroup: new ec2.SecurityGroup(this, 'WorkerAccess', { vpc }),
          blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
          requireImdsv2: true,
        }),
        launchTemplateOverrides: Object.entries(VCPUS).map(([type, vcpus]) => ({
          instanceType: new ec2.InstanceType(type),
          weightedCapacity: vcpus,
        })),
        instancesDistribution: {
          onDemandPercentageAboveBaseCapacity: 0,
          spotAllocationStrategy: autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED,
        },
      },
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    Validations.of(autoScalingGroup).acknowledge({ id: 'AwsSolutions-EC26', reason: 'The volume is encrypted, but cdk-nag does not read a mixed policy.' });
    autoScalingGroup.scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 80 });

    const unsavedWork = Signal.metric({
      metricNamespace: 'Batch',
      metricName: 'UnsavedSeconds',
      statistic: 'Maximum',
      period: Duration.minutes(1),
    });
    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      prefer: [Preference.lowest(unsavedWork), Preference.lowest(Signal.cpuUtilization())],
    }).addAlarms();
    new DrainHook(this, 'Checkpoint', {
      autoScalingGroup,
      // The worker's unit writes a checkpoint when it is stopped.
      steps: [HookStep.runCommand(['systemctl stop batch-worker'])],
      timeout: Duration.minutes(10),
    });
  }
}
