/** Apps with an EKS cluster. The layers are imported, since copying real ones is slow. */
import { aws_eks as eks, aws_eks_v2 as eksV2, aws_lambda as lambda, Duration, type Stack } from 'aws-cdk-lib';
import { DrainHook, HookStep, LaunchHook } from '../../src';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

function layersIn(stack: Stack) {
  const layer = (name: string) =>
    lambda.LayerVersion.fromLayerVersionArn(stack, name, `arn:aws:lambda:us-east-1:111122223333:layer:${name}:1`);
  return { kubectlLayer: layer('kubectl'), awscliLayer: layer('cli') };
}

export const CLUSTERS = {
  'aws-eks': (stack, vpc, props = {}) => new eks.Cluster(stack, 'Cluster', {
    vpc,
    version: eks.KubernetesVersion.of('1.34'),
    authenticationMode: eks.AuthenticationMode.API_AND_CONFIG_MAP,
    defaultCapacity: 0,
    ...layersIn(stack),
    ...props,
  }),
  'aws-eks-v2': (stack, vpc, props = {}) => new eksV2.Cluster(stack, 'Cluster', {
    vpc,
    version: eksV2.KubernetesVersion.of('1.34'),
    kubectlProviderOptions: layersIn(stack),
    ...props,
  }),
  L1: (stack, vpc, { network, ...props }: any = {}) => new eks.CfnCluster(stack, 'Cluster', {
    roleArn: 'arn:aws:iam::111122223333:role/cluster',
    resourcesVpcConfig: { subnetIds: vpc.selectSubnets().subnetIds, ...network },
    ...props,
  }),
  'imported aws-eks': (stack, _vpc, props = {}) => eks.Cluster.fromClusterAttributes(stack, 'Cluster', {
    clusterName: 'shared',
    kubectlRoleArn: 'arn:aws:iam::111122223333:role/kubectl',
    ...layersIn(stack),
    ...props,
  }),
  'imported aws-eks-v2': (stack, _vpc, props = {}) => eksV2.Cluster.fromClusterAttributes(stack, 'Cluster', {
    clusterName: 'shared',
    kubectlProvider: eksV2.KubectlProvider.fromKubectlProviderAttributes(stack, 'Kubectl', {
      serviceToken: 'arn:aws:lambda:us-east-1:111122223333:function:kubectl',
    }),
    ...props,
  }),
} satisfies Record<string, (stack: any, vpc: any, props?: any) => eks.IClusterRef>;

export function addHooks(stack: Stack, autoScalingGroup: any, cluster: any, { grantAccess, ...props }: any = {}) {
  const options = { grantAccess };
  return [
    new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [HookStep.drainKubernetes(cluster, options)], ...props }),
    new LaunchHook(stack, 'Launch', {
      autoScalingGroup,
      steps: [HookStep.awaitKubernetesNode(cluster, options)],
      ...props,
    }),
  ];
}

/** Both steps, on the imported cluster `shared`, with a timeout of 720 seconds. */
export function deployBothSteps(): Deployment {
  const { stack, vpc, autoScalingGroup } = stackWithGroup();
  addHooks(stack, autoScalingGroup, CLUSTERS['imported aws-eks-v2'](stack, vpc), { timeout: Duration.minutes(12) });
  return Deployment.of(stack);
}

/** What a hook's resources give it in the cluster: the groups of its access entry, and the objects of its manifest. */
export function accessOf(deployment: Deployment, hook: 'Drain' | 'Launch'): { groups: string[]; objects: any[] } {
  const propertiesOf = (type: string) => deployment.properties(deployment.id(type, new RegExp(`^${hook}`)));
  return {
    groups: propertiesOf('AWS::EKS::AccessEntry').KubernetesGroups,
    objects: JSON.parse(propertiesOf('Custom::AWSCDK-EKS-KubernetesResource').Manifest),
  };
}
