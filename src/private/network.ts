/** Checks that our functions, and the group's instances, can reach the AWS services that they call. */
import { CfnResource, Resource, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct, IConstruct } from 'constructs';
import { isSame, referencedResource, type Rendered } from './cfn';
import { atSynth, warn } from './errors';
import type { Group } from './group';
import type { SignalHost } from './signal-host';
import { StackSurvey } from './stack-survey';

/** Endpoints that are not named for the service's IAM prefix. */
const ENDPOINT_NAMES: Record<string, string> = { cloudwatch: 'monitoring' };

interface Caller {
  /** Such as "The function calls". */
  readonly subject: string;
  /** By the names of their VPC endpoints. */
  readonly services: string[];
  /** An instance may have a public address, or a proxy. A function has neither. */
  readonly isInstance: boolean;
}

/**
 * Fails synthesis if the handler is in a VPC and has no way to a service that it calls.
 *
 * @param skip the construct's `skipNetworkCheck`
 */
export function checkNetwork({ scope, handler }: SignalHost, skip?: boolean): void {
  const { vpc, vpcSubnets } = handler.props;
  if (!vpc || skip) return;
  atSynth(scope, () => {
    const services = [...handler.services].map((service) => ENDPOINT_NAMES[service] ?? service);
    const { subnets, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
    const caller = { subject: 'The function calls', services, isInstance: false };
    return isPendingLookup ? [] : checkSubnets(scope, caller, vpc, subnets);
  });
}

/** The same for the group's instances, as far as the app shows their subnets. Call it at synthesis. */
export function checkInstanceNetwork(scope: Construct, group: Group, services: string[]): string[] {
  const ids = group.resource?.vpcZoneIdentifier;
  if (services.length === 0 || !Array.isArray(ids)) return [];
  const caller = { subject: `Each instance of ${group.path} calls`, services, isInstance: true };
  // The VPC is where its subnets are defined or, if they are imported, most likely here.
  const surveys = new Set(ids.map((id) => StackSurvey.of(referencedResource(id) ?? scope)));
  const vpcs = [...surveys].flatMap((survey) => survey.once('VPCs', () => survey.constructs.filter(isVpc)));
  return vpcs.flatMap((vpc) => {
    const subnets = [...vpc.publicSubnets, ...vpc.privateSubnets, ...vpc.isolatedSubnets];
    return checkSubnets(scope, caller, vpc, subnets.filter(({ subnetId }) => ids.includes(subnetId)));
  });
}

function isVpc(construct: IConstruct): construct is ec2.IVpc {
  return 'isolatedSubnets' in construct && 'selectSubnets' in construct;
}

/** It is an error where the app shows the whole network, and a warning elsewhere. */
function checkSubnets(scope: Construct, caller: Caller, vpc: ec2.IVpc, subnets: ec2.ISubnet[]): string[] {
  const survey = StackSurvey.of(scope);
  for (const subnet of subnets) {
    const isOwned = Resource.isOwnedResource(subnet);
    if (isOwned ? hasDefaultRoute(survey, subnet, caller) : isSaidToHaveWayOut(vpc, subnet, caller)) continue;

    const endpoints = endpointNames(survey, vpc, subnet);
    const unreachable = caller.services.filter((service) => !endpoints.includes(`.${service}"`)).sort();
    if (unreachable.length === 0) continue;
    const problem = `${caller.subject} ${unreachable.join(', ')}, but its subnet ${subnet.node.path} has no NAT route and no VPC endpoint for ${unreachable.length > 1 ? 'them' : 'it'} in this app. `
      + 'Choose vpcSubnets that have NAT, or add an endpoint for each. If the network has another way to AWS, set skipNetworkCheck.';
    const mayHaveProxy = () => caller.isInstance && routesOf(survey, subnet).length > 0;
    if (isOwned && !mayHaveProxy()) return [problem];
    warn(scope, 'networkUnknown', problem);
    break;
  }
  return [];
}

function hasDefaultRoute(survey: StackSurvey, subnet: ec2.ISubnet, { isInstance }: Caller): boolean {
  const leadsOut = ({ DestinationCidrBlock, GatewayId }: Rendered) =>
    DestinationCidrBlock === '0.0.0.0/0' && (isInstance || !GatewayId);
  // The CDK puts a subnet's routes beneath it, which nearly always spares us a search of the whole app.
  const own = subnet.node.children.filter(ec2.CfnRoute.isCfnRoute).map((route) => survey.render(route).Properties);
  return own.some(leadsOut) || routesOf(survey, subnet).some(leadsOut);
}

/** All that we know of an imported subnet is its kind. */
function isSaidToHaveWayOut(vpc: ec2.IVpc, subnet: ec2.ISubnet, { isInstance }: Caller): boolean {
  const connected = [...vpc.privateSubnets, ...(isInstance ? vpc.publicSubnets : [])];
  return connected.some(({ subnetId }) => subnetId === subnet.subnetId);
}

/** The stage's resources of a type: each one's stack, and its properties. */
function allOfType(survey: StackSurvey, type: string): Array<[Stack, Rendered]> {
  return survey.once(`${type} in the stage`, () => survey.stage
    .filter(CfnResource.isCfnResource)
    .filter(({ cfnResourceType }) => cfnResourceType === type)
    .map((resource) => [resource.stack, survey.render(resource).Properties]));
}

function routesOf(survey: StackSurvey, subnet: ec2.ISubnet): Rendered[] {
  return survey.once(`routes of ${subnet.node.path}`, () => allOfType(survey, 'AWS::EC2::Route')
    .filter(([stack, { RouteTableId }]) => refersTo(stack, RouteTableId, subnet, subnet.routeTable.routeTableId))
    .map(([, route]) => route));
}

/** The service names, as JSON, of the endpoints that the subnet uses without being told to. */
function endpointNames(survey: StackSurvey, vpc: ec2.IVpc, subnet: ec2.ISubnet): string {
  const used = allOfType(survey, 'AWS::EC2::VPCEndpoint').filter(([stack, endpoint]) => {
    const { VpcId, VpcEndpointType, PrivateDnsEnabled, RouteTableIds = [] } = endpoint;
    if (!refersTo(stack, VpcId, vpc, vpc.vpcId)) return false;
    if (VpcEndpointType === 'Interface') return PrivateDnsEnabled;
    return [RouteTableIds].flat().some((id) => refersTo(stack, id, subnet, subnet.routeTable.routeTableId));
  });
  // The Systems Manager agent can take its commands from either.
  return JSON.stringify(used.map(([, { ServiceName }]) => ServiceName)).replace('.ec2messages"', '.ssmmessages"');
}

/** Whether a value in `stack`'s template is the `id` of `owner`. Two stacks can use one logical id for two things. */
function refersTo(stack: Stack, value: Rendered, owner: IConstruct, id: string): boolean {
  const isOwnRef = value?.Ref !== undefined && Resource.isOwnedResource(owner);
  return (!isOwnRef || stack === Stack.of(owner)) && isSame(stack, value, id);
}
