/** The way from the hook's function to the cluster's API server. */
import { AspectPriority, Aspects, Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { ICluster, IClusterRef } from 'aws-cdk-lib/aws-eks';
import type { Construct } from 'constructs';
import { atSynth, warn } from '../../private/errors';
import { openPort } from '../../private/open-port';
import type { StepHost } from '../../private/step-host';
import { factsOf, resourceOf } from './kubernetes-cluster';

/** Only the `Cluster` constructs tell their VPC for sure. An imported one throws if it was given none. */
function isInOtherVpc(cluster: IClusterRef, { vpcId: ours }: ec2.IVpc): boolean {
  const theirs = Object.hasOwn(cluster, 'vpc') ? (cluster as ICluster).vpc.vpcId : ours;
  // A literal id and a deploy-time one may still be of the same VPC.
  return theirs !== ours && Token.isUnresolved(theirs) === Token.isUnresolved(ours);
}

/** A security group of the private endpoint. */
function securityGroupOf(within: Construct, cluster: IClusterRef): ec2.ISecurityGroup | undefined {
  const id = resourceOf(cluster)?.getAtt('ClusterSecurityGroupId').toString();
  return (cluster as Partial<ICluster>).connections?.securityGroups[0]
    ?? (id === undefined ? undefined : ec2.SecurityGroup.fromSecurityGroupId(within, 'ClusterSecurityGroup', id));
}

/**
 * Lets a function in the cluster's VPC in. Fails synthesis if the function cannot reach the endpoint.
 *
 * @internal
 */
export function reachEndpoint(host: StepHost, within: Construct, usedBy: string, cluster: IClusterRef): void {
  const { scope, handler, skipNetworkCheck } = host;
  const { vpc } = handler.props;
  const isInside = vpc !== undefined && !isInOtherVpc(cluster, vpc);

  // Inside the VPC the endpoint's name leads to its private addresses, even if it is public too.
  const securityGroup = isInside ? securityGroupOf(within, cluster) : undefined;
  if (securityGroup) {
    openPort(host, [securityGroup], 443, 'Kubernetes steps of cdk-scale-in');
  } else if (isInside) {
    warn(scope, 'kubernetesSecurityGroupUnknown', `The security group of ${cluster.node.path} is not known here, so nothing lets ${usedBy} reach a private endpoint on port 443. Import the cluster with its clusterSecurityGroupId, or add that rule yourself.`);
  }

  const resource = resourceOf(cluster);
  // No VPC endpoint stands in for a public one, so the hook's own network check then asks for NAT.
  const requireWayOut = () => {
    const usesPublic = vpc && resource && !(isInside && factsOf(resource).hasPrivateEndpoint);
    if (usesPublic) handler.services.add(`the public endpoint of ${cluster.node.path}`);
  };
  Aspects.of(within).add(
    { visit: (node) => node === within && requireWayOut() },
    { priority: AspectPriority.MUTATING },
  );

  atSynth(scope, () => {
    if (!resource || isInside || (vpc && skipNetworkCheck) || factsOf(resource).isOpen) return [];
    const where = vpc ? 'is in another VPC' : 'is in no VPC';
    const otherwise = vpc ? ' If that network has a way in, set skipNetworkCheck.' : '';
    return [`${usedBy} cannot reach ${cluster.node.path}: its endpoint is private or limited to some addresses, and the hook's function ${where}. Set the hook's vpc to the cluster's.${otherwise}`];
  });
}
