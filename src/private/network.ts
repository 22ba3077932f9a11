/** What the group and its handlers need of the user's network. */
import { Resource, Stack, Stage, type CfnResource } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Dependable, type IConstruct, type IDependable } from 'constructs';
import { render, resourcesIn, type Rendered } from './cfn';
import { atSynth, warn } from './errors';
import { chainToGroup } from './group-references';
import type { SignalHost } from './signal-host';

const ROUTE = 'AWS::EC2::Route';
const ENDPOINT = 'AWS::EC2::VPCEndpoint';
/** A route refers to its NAT gateway, and so brings it along. */
const WAYS_OUT = new Set([ROUTE, ENDPOINT, 'AWS::EC2::SubnetRouteTableAssociation', 'AWS::EC2::VPCGatewayAttachment']);
/** Endpoints that are not named for the service's IAM prefix. */
const ENDPOINT_NAMES: Record<string, string> = { cloudwatch: 'monitoring' };

const found = new WeakMap<IConstruct, CfnResource[]>();
const awaitable = new WeakMap<Stack, CfnResource[]>();

/** One walk of the tree serves every construct in it. */
function waysOutIn(scope: IConstruct): CfnResource[] {
  if (!found.has(scope)) {
    found.set(scope, resourcesIn(scope).filter(({ cfnResourceType, node }) =>
      WAYS_OUT.has(cfnResourceType) || node.scopes.some((parent) => parent instanceof ec2.VpcEndpoint)));
  }
  return found.get(scope)!;
}

/**
 * The stack's routes and endpoints, for `group.dependOn`: CloudFormation would otherwise create them beside the first instances and delete them
 * beside the last. They are looked up at synthesis, so later ones count. Those that are conditional or wait for a group themselves are left out.
 */
export function networkDependencies(scope: IConstruct): IDependable {
  const stack = Stack.of(scope);
  const dependable = {};
  Dependable.implement(dependable, {
    get dependencyRoots() {
      if (!awaitable.has(stack)) {
        awaitable.set(stack, waysOutIn(stack).filter((resource) => resource.stack === stack && !resource.cfnOptions.condition && !chainToGroup(resource)));
      }
      return awaitable.get(stack)!;
    },
  });
  return dependable;
}

/** The services that a function in this subnet cannot reach, as far as the app shows. */
function unreachableFrom(subnet: ec2.ISubnet, vpc: ec2.IVpc, services: string[], waysOut: CfnResource[]): string[] {
  if (!Resource.isOwnedResource(subnet) && vpc.privateSubnets.some(({ subnetId }) => subnetId === subnet.subnetId)) return [];
  const same = (resource: CfnResource, a: unknown, b: unknown) => JSON.stringify(resource.stack.resolve(a)) === JSON.stringify(resource.stack.resolve(b));
  const ofType = (type: string) => waysOut.filter(({ cfnResourceType }) => cfnResourceType === type)
    .map((resource): [CfnResource, Rendered] => [resource, render(resource).Properties]);

  // A function has no public address, so an internet gateway is no use to it.
  const routed = Resource.isOwnedResource(subnet) && ofType(ROUTE).some(([route, { RouteTableId, DestinationCidrBlock, GatewayId }]) =>
    same(route, RouteTableId, subnet.routeTable.routeTableId) && DestinationCidrBlock === '0.0.0.0/0' && !GatewayId);
  if (routed) return [];

  const endpoints = ofType(ENDPOINT).filter(([endpoint, { VpcId, VpcEndpointType, PrivateDnsEnabled, RouteTableIds = [] }]) =>
    same(endpoint, VpcId, vpc.vpcId) && (VpcEndpointType === 'Interface'
      ? PrivateDnsEnabled
      : [RouteTableIds].flat().some((id) => same(endpoint, id, subnet.routeTable.routeTableId))));
  const names = JSON.stringify(endpoints.map(([, { ServiceName }]) => ServiceName));
  return services.filter((service) => !names.includes(`.${service}"`));
}

/**
 * Fails synthesis if the handler is in a VPC and has no way to a service that it calls. For an imported VPC that is a warning.
 *
 * @param skip the construct's `skipNetworkCheck`
 */
export function checkNetwork({ scope, handler }: SignalHost, skip?: boolean): void {
  const { vpc, vpcSubnets } = handler.props;
  if (!vpc || skip) return;
  atSynth(scope, () => {
    const services = [...handler.services].map((service) => ENDPOINT_NAMES[service] ?? service).sort();
    const { subnets, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
    for (const subnet of isPendingLookup ? [] : subnets) {
      const unreachable = unreachableFrom(subnet, vpc, services, waysOutIn(Stage.of(scope) ?? scope.node.root));
      if (unreachable.length === 0) continue;
      const problem = `The function calls ${unreachable.join(', ')}, but its subnet ${subnet.node.path} has no NAT route and no VPC endpoint for ${unreachable.length > 1 ? 'them' : 'it'} in this app. `
        + 'Choose vpcSubnets that have NAT, or add an endpoint with private DNS for each. If the network has another way to AWS, set skipNetworkCheck.';
      if (Resource.isOwnedResource(subnet)) return [problem];
      warn(scope, 'networkUnknown', problem);
      break;
    }
    return [];
  });
}
