import { Duration, Stack, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, HookStep, LaunchHook, Preference, Protection, Signal, WorkLeases } from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * CI runners that never lose a build to scale-in. The runner starts each job as `scale-in-lease run -- COMMAND`.
 *
 * A runner enters service once Docker answers, and leaves after its last job, with its logs saved.
 */
export class CiRunnersStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const bucket = new s3.Bucket(this, 'Logs', { enforceSSL: true, serverAccessLogsPrefix: 'access/', lifecycleRules: [{ expiration: Duration.days(30) }] });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Runners', {
      vpc,
      minCapacity: 1,
      maxCapacity: 50,
      maxInstanceLifetime: Duration.days(7),
      launchTemplate: new ec2.LaunchTemplate(this, 'Runner', {
        instanceType: new ec2.InstanceType('c7i.2xlarge'),
        machineImage: ec2.MachineImage.latestAmazonLinux2023(),
        role: new iam.Role(this, 'RunnerRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
        securityGroup: new ec2.SecurityGroup(this, 'RunnerAccess', { vpc }),
        blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(200, { encrypted: true }) }],
        userData: ec2.UserData.forLinux(),
        requireImdsv2: true,
      }),
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    autoScalingGroup.scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 50 });

    const leases = new WorkLeases(this, 'Leases', { autoScalingGroup, installClient: true, timeout: Duration.hours(6) });
    leases.drainHook.addStep(HookStep.uploadLogs({ bucket, prefix: 'runners', paths: ['/var/log/runner'] }));
    new LaunchHook(this, 'Ready', { autoScalingGroup, steps: [HookStep.runCommand(['cloud-init status --wait', 'docker info'])] });
    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      protect: [Protection.leased(leases), Protection.tagged('debugging')],
      // Older runners have the warmer build caches.
      prefer: [Preference.lowest(Signal.age())],
    }).addAlarms();

    // Install and start your runner here, after the lease client.
    autoScalingGroup.addUserData('dnf install -y docker git', 'systemctl enable --now docker', 'mkdir -p /var/log/runner');
  }
}
