import { Duration, Stack, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, DrainHook, HookStep, LaunchHook, Protection, Signal } from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * A three-node cluster whose members answer `GET :8080/status` with `{ "leader": true }` or `false`, and
 * `GET :8080/caught-up` with 200 once they hold the cluster's data.
 *
 * `aws autoscaling start-instance-refresh` replaces one node at a time and the leader last, so it costs one election.
 */
export class LeaderLastStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 3, natGateways: 1, flowLogs: { All: {} } });
    const securityGroup = new ec2.SecurityGroup(this, 'NodeAccess', { vpc });
    securityGroup.addIngressRule(securityGroup, ec2.Port.tcp(8300), 'Replication');
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Nodes', {
      vpc,
      minCapacity: 3,
      maxCapacity: 3,
      // Two of the three stay in service, which is a quorum.
      minHealthyPercentage: 66,
      maxHealthyPercentage: 100,
      launchTemplate: new ec2.LaunchTemplate(this, 'Node', {
        instanceType: new ec2.InstanceType('r7i.large'),
        // Your image build publishes the id of the node's image here.
        machineImage: ec2.MachineImage.fromSsmParameter('/store/image'),
        role: new iam.Role(this, 'NodeRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
        securityGroup,
        blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(100, { encrypted: true }) }],
        requireImdsv2: true,
      }),
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });

    // A node whose server is not running leads nothing.
    const isLeader = Signal.http({ port: 8080, path: '/status', jsonField: 'leader', ifMissing: 0 });
    const avoid = [Protection.above(isLeader, 0)];
    new CustomTerminationPolicy(this, 'Policy', { autoScalingGroup, vpc, avoid, maxTerminating: 1 }).addAlarms();
    // The refresh moves on only when the new node is in service.
    const caughtUp = HookStep.awaitHttp({ port: 8080, path: '/caught-up' });
    new LaunchHook(this, 'CaughtUp', { autoScalingGroup, steps: [caughtUp], timeout: Duration.hours(1) }).addAlarms();
    const leave = HookStep.runCommand(['curl --fail --request POST http://localhost:8080/leave']);
    new DrainHook(this, 'Leave', { autoScalingGroup, steps: [leave] }).addAlarms();
  }
}
