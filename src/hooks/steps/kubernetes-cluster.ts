/** What the app shows of an EKS cluster, whichever module defines or imports it. None of those modules is loaded. */
import type { CfnResource } from 'aws-cdk-lib';
import type { IClusterRef } from 'aws-cdk-lib/aws-eks';
import { EKS_CUSTOM_CLUSTER } from '../../private/cdk-internals';
import { referencedResource, render, resourcesIn } from '../../private/cfn';

/** @internal */
export interface ClusterFacts {
  /** Anything but `CONFIG_MAP` takes access entries. */
  readonly authenticationMode: unknown;
  /** Whether the public endpoint takes requests from any address. */
  readonly isOpen: boolean;
  readonly hasPrivateEndpoint: boolean;
}

/**
 * Absent for an imported cluster.
 *
 * @internal
 */
export function resourceOf(cluster: IClusterRef): CfnResource | undefined {
  return [...resourcesIn(cluster), referencedResource(cluster.clusterRef.clusterName)]
    .find((resource) => ['AWS::EKS::Cluster', EKS_CUSTOM_CLUSTER].includes(resource?.cfnResourceType ?? ''));
}

/**
 * Call it at synthesis. A deploy-time value is taken to allow what we need.
 *
 * @internal
 */
export function factsOf(resource: CfnResource): ClusterFacts {
  const { Config: custom, AccessConfig: access, ResourcesVpcConfig: network } = render(resource).Properties;
  const isPublic = custom?.resourcesVpcConfig?.endpointPublicAccess ?? network?.EndpointPublicAccess;
  const isPrivate = custom?.resourcesVpcConfig?.endpointPrivateAccess ?? network?.EndpointPrivateAccess;
  const ranges = custom?.resourcesVpcConfig?.publicAccessCidrs ?? network?.PublicAccessCidrs;
  const isRestricted = Array.isArray(ranges) && ranges.length > 0 && !ranges.includes('0.0.0.0/0');
  return {
    authenticationMode: custom?.accessConfig?.authenticationMode ?? access?.AuthenticationMode ?? 'CONFIG_MAP',
    isOpen: String(isPublic) !== 'false' && !isRestricted,
    hasPrivateEndpoint: String(isPrivate ?? false) !== 'false',
  };
}
