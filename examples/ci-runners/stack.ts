import * as fs from 'node:fs';
import * as path from 'node:path';
import { Duration, Stack, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sns from 'aws-cdk-lib/aws-sns';
import {
  CustomTerminationPolicy,
  HookStep,
  LaunchHook,
  Preference,
  Protection,
  Signal,
  WorkLeases,
} from 'cdk-scale-in';
import type { Construct } from 'constructs';

/** A SecureString parameter that you make before you deploy. It holds your Buildkite agent token. */
const TOKEN_PARAMETER = 'buildkite/agent-token';
const CONFIG = '/etc/buildkite-agent/buildkite-agent.cfg';

/** Shell lines that copy a file of `instance/` into a folder of the instance. */
function copy(file: string, folder: string, mode = 644): string[] {
  const text = fs.readFileSync(path.join(__dirname, 'instance', file), 'utf8');
  return [`install -D -m ${mode} /dev/stdin ${folder}/${file} <<'END'`, text.trimEnd(), 'END'];
}

/**
 * Buildkite agents that never lose a build to scale-in.
 *
 * An instance enters service once its agent runs. It leaves after its last build, with its system logs saved.
 */
export class CiRunnersStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const bucket = new s3.Bucket(this, 'Logs', {
      enforceSSL: true,
      serverAccessLogsPrefix: 'access/',
      lifecycleRules: [{ expiration: Duration.days(30) }],
    });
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

    const leases = new WorkLeases(this, 'Leases', {
      autoScalingGroup,
      installClient: true,
      stopCommand: 'systemctl stop buildkite-agent',
      resumeCommand: 'systemctl start --no-block buildkite-agent',
      timeout: Duration.hours(6),
    });
    leases.drainHook.addStep(HookStep.uploadLogs({ bucket, prefix: 'runners', paths: ['/var/log/journal'] }));
    new LaunchHook(this, 'Ready', {
      autoScalingGroup,
      steps: [HookStep.runCommand(['until systemctl is-active --quiet buildkite-agent; do sleep 5; done'])],
    });
    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      protect: [Protection.tagged('debugging')],
      prefer: [Preference.lowest(Signal.leases(leases))],
    }).addAlarms();
    leases.addAlarms();

    autoScalingGroup.addToRolePolicy(new iam.PolicyStatement({
      actions: ['ssm:GetParameter'],
      resources: [this.formatArn({ service: 'ssm', resource: 'parameter', resourceName: TOKEN_PARAMETER })],
    }));
    // These lines come after WorkLeases, so the lease agent is installed by then.
    autoScalingGroup.addUserData(
      'set -e',
      ...copy('buildkite-agent.repo', '/etc/yum.repos.d'),
      'dnf install -y buildkite-agent docker git',
      'usermod -aG docker buildkite-agent',
      ...copy('environment', '/etc/buildkite-agent/hooks', 755),
      ...copy('leases.conf', '/etc/systemd/system/buildkite-agent.service.d'),
      `token=$(aws ssm get-parameter --region ${this.region} --name /${TOKEN_PARAMETER} --with-decryption \\`,
      '  --query Parameter.Value --output text)',
      `sed -i '/^token=/d' ${CONFIG}`,
      `printf 'token="%s"\\nspawn=2\\n' "$token" >>${CONFIG}`,
      'systemctl daemon-reload',
      'systemctl enable --now docker',
      'systemctl enable --now --no-block buildkite-agent',
    );
  }
}
