import * as fs from 'node:fs';
import * as path from 'node:path';
import { CfnParameter, Stack, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import { CustomTerminationPolicy, Preference, Signal, WorkLeases } from 'cdk-scale-in';
import type { Construct } from 'constructs';

const WORKERS = path.join(__dirname, 'workers');

/**
 * Queue workers in containers, one in Python and one in Node, that never lose a job to scale-in.
 *
 * A container takes its leases through the folder /run/scale-in-lease. It has no AWS library and no credentials.
 */
export class QueueWorkersStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const queueUrl = new CfnParameter(this, 'QueueUrl', {
      description: 'Your job queue. The workers POST to /take, /finish/ID and /give-back/ID under it.',
      allowedPattern: 'https?://[\\w.:/-]+',
      default: 'http://queue.example.com',
    });
    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const autoScalingGroup = new autoscaling.AutoScalingGroup(this, 'Workers', {
      vpc,
      minCapacity: 1,
      maxCapacity: 20,
      launchTemplate: new ec2.LaunchTemplate(this, 'Worker', {
        instanceType: new ec2.InstanceType('c7i.large'),
        machineImage: ec2.MachineImage.latestAmazonLinux2023(),
        role: new iam.Role(this, 'WorkerRole', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
        securityGroup: new ec2.SecurityGroup(this, 'WorkerAccess', { vpc }),
        blockDevices: [{ deviceName: '/dev/xvda', volume: ec2.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
        userData: ec2.UserData.forLinux(),
        requireImdsv2: true,
        // Keeps the instance's credentials from the containers.
        httpPutResponseHopLimit: 1,
      }),
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    autoScalingGroup.scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 60 });

    // These workers watch the gate and can give a job back, so they need no stopCommand.
    const leases = new WorkLeases(this, 'Leases', { autoScalingGroup, installClient: true });
    leases.addAlarms();
    new CustomTerminationPolicy(this, 'Policy', {
      autoScalingGroup,
      prefer: [Preference.lowest(Signal.leases(leases))],
    }).addAlarms();

    autoScalingGroup.addUserData('dnf install -y docker', 'systemctl enable --now docker', 'mkdir -p /opt/workers');
    for (const file of ['lease.py', 'worker.py', 'lease.mjs', 'worker.mjs']) {
      const text = fs.readFileSync(path.join(WORKERS, file), 'utf8');
      autoScalingGroup.addUserData(`cat >/opt/workers/${file} <<'END'`, text.trimEnd(), 'END');
    }
    const run = [
      'docker run --detach --restart always --user nobody',
      '--volume /run/scale-in-lease:/run/scale-in-lease --volume /opt/workers:/workers:ro',
      `--env QUEUE_URL='${queueUrl.valueAsString}'`,
    ].join(' ');
    autoScalingGroup.addUserData(
      `${run} python:3.15-slim python /workers/worker.py`,
      `${run} node:26-slim node /workers/worker.mjs`,
    );
  }
}
