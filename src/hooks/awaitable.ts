import { Stack, type CfnResource } from 'aws-cdk-lib';
import { CfnLifecycleHook, type CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import { Construct, Dependable, type IConstruct, type IDependable } from 'constructs';
import { resourcesIn } from '../private/cfn';
import { chainToGroup } from '../private/group-references';

/** CDK drops a policy that no role accepted, as an immutable one does not, but would still name it in `DependsOn`. */
const isInTemplate = (resource: CfnResource) => (resource as unknown as { shouldSynthesize(): boolean }).shouldSynthesize();

/** On an imported group it is the hooks that wait, so they end the walk as a group does. It must not enter one, whose dependencies are being worked out. */
const leadsToHook = (resource: CfnResource, hooks: CfnResource[]) =>
  hooks.some((end) => chainToGroup(resource, end as CfnAutoScalingGroup, new Set(hooks.filter((other) => other !== end))));

/** Those of the resources, found at synthesis, that are in the hook's stack and can be waited for without a cycle. */
function awaitable(hook: Construct, find: () => CfnResource[]): IDependable {
  const stack = Stack.of(hook);
  const dependable = {};
  Dependable.implement(dependable, {
    get dependencyRoots() {
      const hooks = hook.node.defaultChild ? resourcesIn(stack).filter(CfnLifecycleHook.isCfnLifecycleHook) : [];
      return find().filter((resource) => resource.stack === stack && isInTemplate(resource) && !leadsToHook(resource, hooks) && !chainToGroup(resource));
    },
  });
  return dependable;
}

/** A construct of the user's with all beneath it, such as a role with its policies, as it is at synthesis. */
export function subtreeDependencies(hook: Construct, root: IConstruct): IDependable {
  return awaitable(hook, () => resourcesIn(root));
}

/**
 * What carries a hook's messages or completes its actions. CDK puts a function's permissions, subscriptions and event source mappings under it.
 * A conditional resource is left out, since it may not exist.
 */
export function readerDependencies(hook: Construct, readers: unknown[]): IDependable {
  return awaitable(hook, () => readers.filter(Construct.isConstruct).flatMap(resourcesIn).filter(({ cfnOptions }) => !cfnOptions.condition));
}
