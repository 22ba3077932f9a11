import { Duration, Stack, Validations, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import {
  CustomTerminationPolicy,
  DrainHook,
  HookStep,
  LaunchHook,
  Preference,
  Protection,
  Signal,
  TerminationCause,
  Weekday,
} from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * Game servers that answer `GET :8080/status` with `{ "players": 12 }`.
 * Scale-in takes only empty ones, and none on weekend evenings.
 *
 * An instance refresh takes the emptiest first. Each closes its lobby, and stays until its last player has left.
 */
export class GameServerStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 2, flowLogs: { All: {} } });
    const securityGroup = new ec2.SecurityGroup(this, 'ServerAccess', { vpc });
    securityGroup.addIngressRule(ec2.Peer.anyIpv4(), ec2.Port.udp(7777), 'Players');
    Validations.of(securityGroup).acknowledge({ id: 'AwsSolutions-EC23', reason: 'Players connect from anywhere.' });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Servers', {
      vpc,
      vpcSubnets: { subnetType: ec2.SubnetType.PUBLIC },
      minCapacity: 2,
      maxCapacity: 200,
      launchTemplate: new ec2.LaunchTemplate(this, 'Server', {
        instanceType: new ec2.InstanceType('c7i.xlarge'),
        // Your image build publishes the id of the server's image here.
        machineImage: ec2.MachineImage.fromSsmParameter('/game-server/image'),
        role: new iam.Role(this, 'ServerRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
        securityGroup,
        blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
        requireImdsv2: true,
      }),
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    autoScalingGroup.scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 50 });

    // A server that is not running has no players.
    const players = Signal.http({ port: 8080, path: '/status', jsonField: 'players', ifMissing: 0 });
    const peak = {
      timeZone: 'America/New_York',
      days: [Weekday.FRIDAY, Weekday.SATURDAY],
      start: '18:00',
      end: '02:00',
    };
    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      vpc,
      protect: [
        Protection.above(players, 0, { causes: [TerminationCause.SCALE_IN] }),
        Protection.during(peak, { causes: [TerminationCause.SCALE_IN] }),
      ],
      prefer: [Preference.lowest(players)],
    });
    new LaunchHook(this, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/status' })] });
    const drain = new DrainHook(this, 'Drain', { autoScalingGroup, vpc, timeout: Duration.hours(3) });
    drain.addStep(HookStep.runCommand(['curl --fail --request POST http://localhost:8080/close-lobby']));
    drain.addStep(HookStep.awaitSignal(players, 0));
  }
}
