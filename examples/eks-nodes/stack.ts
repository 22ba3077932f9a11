import { KubectlV34Layer } from '@aws-cdk/lambda-layer-kubectl-v34';
import { Annotations, Duration, Stack, Validations, type StackProps } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks-v2';
import * as sns from 'aws-cdk-lib/aws-sns';
import { DrainHook, HookStep, LaunchHook } from 'cdk-scale-in';
import type { Construct } from 'constructs';

/**
 * Self-managed EKS nodes. A new one enters service when Kubernetes calls it Ready.
 * A departing one is drained first, and its Jobs get up to three hours to finish.
 */
export class EksNodesStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);

    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1, flowLogs: { All: {} } });
    const cluster = new eks.Cluster(this, 'Cluster', {
      vpc,
      version: eks.KubernetesVersion.V1_34,
      endpointAccess: eks.EndpointAccess.PRIVATE,
      clusterLogging: Object.values(eks.ClusterLoggingTypes),
      // No Auto Mode, and no managed nodes.
      defaultCapacityType: eks.DefaultCapacityType.NODEGROUP,
      defaultCapacity: 0,
      // The steps create their RBAC rules through it.
      kubectlProviderOptions: { kubectlLayer: new KubectlV34Layer(this, 'Kubectl') },
    });

    const autoScalingGroup = cluster.addAutoScalingGroupCapacity('Nodes', {
      instanceType: new ec2.InstanceType('m7i.xlarge'),
      machineImageType: eks.MachineImageType.BOTTLEROCKET,
      minCapacity: 2,
      maxCapacity: 40,
      maxInstanceLifetime: Duration.days(14),
      blockDevices: [{ deviceName: '/dev/xvdb', volume: autoscaling.BlockDeviceVolume.ebs(50, { encrypted: true }) }],
      notifications: [{ topic: new sns.Topic(this, 'ScalingEvents', { enforceSSL: true }) }],
    });
    cluster.grantAccess('NodeEntry', autoScalingGroup.role.roleArn, [], {
      accessEntryType: eks.AccessEntryType.EC2_LINUX,
    });
    // The cluster adds outbound rules to nodes that may already send anywhere.
    Annotations.of(autoScalingGroup).acknowledgeWarning('@aws-cdk/aws-ec2:ipv4IgnoreEgressRule');
    for (const rule of ['IAM4', 'IAM5', 'L1']) {
      const reason = 'The CDK chooses the policies and runtimes of a cluster, its nodes and its kubectl provider.';
      Validations.of(cluster).acknowledge({ id: `AwsSolutions-${rule}`, reason });
    }

    // The endpoint is private, so the hooks run in the VPC.
    new LaunchHook(this, 'Ready', {
      autoScalingGroup,
      vpc,
      steps: [HookStep.awaitKubernetesNode(cluster)],
    }).addAlarms();
    new DrainHook(this, 'Drain', {
      autoScalingGroup,
      vpc,
      steps: [HookStep.drainKubernetes(cluster)],
      timeout: Duration.hours(3),
    }).addAlarms();
  }
}
