/** The hook's identity in the cluster, and what that identity may do. */
// The CDK loads each of these modules when it is first used, so an app without these steps loads neither.
import { aws_eks as eks, aws_eks_v2 as eksV2, Names } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { isOfFirstEksModule } from '../../private/cdk-internals';
import { resourcesIn } from '../../private/cfn';
import { atSynth, fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';
import { factsOf, resourceOf } from './kubernetes-cluster';

/**
 * Verbs by resource of the core API group.
 *
 * @internal
 */
export type Rules = Record<string, string[]>;

const OR_BY_HAND = 'Or set grantAccess to false, and grant the access yourself as docs/kubernetes.md shows.';

function rbacObjects(name: string, rules: Rules): Array<Record<string, unknown>> {
  const apiGroup = 'rbac.authorization.k8s.io';
  return [{
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRole',
    metadata: { name },
    rules: Object.entries(rules).map(([resource, verbs]) => ({ apiGroups: [''], resources: [resource], verbs })),
  }, {
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup, kind: 'ClusterRole', name },
    subjects: [{ apiGroup, kind: 'Group', name }],
  }];
}

/** In the hook's stack, so that it lasts as long as the group. Gives nothing if the cluster cannot run kubectl. */
function addManifest(scope: Construct, cluster: eks.IClusterRef, manifest: Array<Record<string, unknown>>) {
  const { kubectlRole, kubectlProvider } = cluster as Partial<eks.ICluster>;
  if (!kubectlRole && !kubectlProvider) return undefined;
  const props = { manifest, overwrite: true };
  return isOfFirstEksModule(cluster)
    ? new eks.KubernetesManifest(scope, 'Rbac', { ...props, cluster: cluster as eks.ICluster })
    : new eksV2.KubernetesManifest(scope, 'Rbac', { ...props, cluster: cluster as eksV2.ICluster });
}

/**
 * Puts the function's role in a Kubernetes group of its own, which has these rules and no others.
 *
 * @internal
 */
export function grantAccess(host: StepHost, within: Construct, usedBy: string, cluster: eks.IClusterRef, rules: Rules) {
  const { scope, group, handler } = host;
  // Several stacks may share the cluster, and deleting one must not take another's rules.
  const name = `cdk-scale-in-${Names.uniqueResourceName(scope, { maxLength: 50, separator: '-' }).toLowerCase()}`;
  if (!addManifest(within, cluster, rbacObjects(name, rules))) {
    fail(scope, `${usedBy} has to create RBAC rules in ${cluster.node.path}, which has no kubectl provider. Pass a Cluster construct that has one: in aws-eks-v2 set kubectlProviderOptions, and import a cluster with its kubectlProvider. ${OR_BY_HAND}`);
  }
  new eks.CfnAccessEntry(within, 'AccessEntry', {
    clusterName: cluster.clusterRef.clusterName,
    principalArn: handler.role.roleArn,
    kubernetesGroups: [name],
  });
  group.dependOn(within);
  for (const resource of resourcesIn(within)) group.order.checkNoCycle(resource);

  atSynth(scope, () => {
    const resource = resourceOf(cluster);
    if (!resource || factsOf(resource).authenticationMode !== 'CONFIG_MAP') return [];
    return [`${usedBy} needs an access entry, but the authentication mode of ${cluster.node.path} is CONFIG_MAP. Set its authenticationMode to API_AND_CONFIG_MAP. ${OR_BY_HAND}`];
  });
}
