import type { CfnResource, Stack } from 'aws-cdk-lib';
import { CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import { render, resourcesIn } from './cfn';

const REFERENCE = /(?:"Ref":"|"Fn::GetAtt":\[?"|\$\{)(\w+)/g;
const graphs = new WeakMap<Stack, { byId: Map<string, CfnResource>; edges: Map<CfnResource, CfnResource[]> }>();

/** What CloudFormation creates before this resource. Rendering is slow, so each resource is looked at once. */
function waitsFor(resource: CfnResource): CfnResource[] {
  const { stack } = resource;
  if (!graphs.has(stack)) {
    const own = resourcesIn(stack).filter((other) => other.stack === stack);
    graphs.set(stack, { byId: new Map(own.map((other) => [stack.resolve(other.logicalId), other])), edges: new Map() });
  }
  const { byId, edges } = graphs.get(stack)!;
  if (!edges.has(resource)) {
    const { Properties, DependsOn = [] } = render(resource);
    const ids: string[] = [...JSON.stringify(Properties).matchAll(REFERENCE)].map((match) => match[1]).concat(DependsOn);
    const declared = resource.node.scopes.flatMap((scope) => scope.node.dependencies).flatMap(resourcesIn);
    edges.set(resource, [...ids.flatMap((id) => byId.get(id) ?? []), ...declared]);
  }
  return edges.get(resource)!;
}

/** The paths from a resource to the group that it waits for, if it does; to any group if none is given. Call it at synthesis. */
export function chainToGroup(from: CfnResource, group?: CfnAutoScalingGroup, seen = new Set<CfnResource>()): string[] | undefined {
  if (seen.has(from)) return undefined;
  seen.add(from);
  if (group ? from === group : CfnAutoScalingGroup.isCfnAutoScalingGroup(from)) return [from.node.path];
  for (const next of waitsFor(from)) {
    const chain = chainToGroup(next, group, seen);
    if (chain) return [from.node.path, ...chain];
  }
  return undefined;
}
