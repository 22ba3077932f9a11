/** Every use of what the CDK does not promise. If a CDK release breaks the library, look here first. */
import { CfnResource, Resource, Tokenization, type Stack } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import { Construct, Dependable, type IConstruct, type IDependable } from 'constructs';

/** The resource's entry in the template, with its tokens unresolved. Undefined for one that the CDK leaves out. */
export function templateEntryOf(resource: CfnResource): unknown {
  const fragment = (resource as unknown as { _toCloudFormation(): { Resources?: object } })._toCloudFormation();
  return Object.values(fragment.Resources ?? {})[0];
}

/** Whether the template may have properties that the resource's getters do not show. */
export function hasPropertyOverrides(resource: CfnResource): boolean {
  return 'Properties' in (resource as unknown as { rawOverrides: object }).rawOverrides;
}

/** The resource and attribute that a `Ref` or `Fn::GetAtt` token stands for. */
export function referenceIn(token: string): { resource: CfnResource; attribute: string } | undefined {
  const { target, displayName = '' }: { target?: IConstruct; displayName?: string }
    = Tokenization.reverseString(token).firstToken as object | undefined ?? {};
  return target && CfnResource.isCfnResource(target) ? { resource: target, attribute: displayName } : undefined;
}

/** The resources that an object such as `FunctionHook` keeps in private fields. */
export function resourcesWrappedBy(wrapper: object): IConstruct[] {
  return Object.values(wrapper).filter((field) => Construct.isConstruct(field) && Resource.isResource(field));
}

/** The policy to which `addToPrincipalPolicy` adds, once it has been called. */
export function defaultPolicyOf(role: iam.Role): iam.Policy | undefined {
  return role.node.tryFindChild('DefaultPolicy') as iam.Policy | undefined;
}

/**
 * Whether `Role.customizeRoles` applies. The role then copies each statement into a report as it is added,
 * and misses whatever is added to that statement, or to an attached policy, afterwards.
 */
export function isCustomized(role: IConstruct): boolean {
  return role.node.tryGetContext('@aws-cdk/iam:customizeRoles') !== undefined;
}

/** Dependencies that `find` works out each time that the CDK, or anybody else, asks for them. */
export function lazyDependencies(find: () => IConstruct[]): IDependable {
  const dependable = {};
  Dependable.implement(dependable, {
    get dependencyRoots() {
      return find();
    },
  });
  return dependable;
}

/**
 * Calls `listener` as each synthesis begins to collect the stack's dependencies, which is after all Aspects have run,
 * and again as it begins to validate the stack. In both phases the CDK visits a stack before what is in it.
 */
export function onSynthesisPhase(stack: Stack, listener: () => void): void {
  const notify = () => {
    listener();
    return [];
  };
  stack.node.addDependency(lazyDependencies(notify));
  stack.node.addValidation({ validate: notify });
}

/** `aws-eks` makes its cluster with a custom resource of this type. Its `Config` holds the settings of the EKS API. */
export const EKS_CUSTOM_CLUSTER = 'Custom::AWSCDK-EKS-Cluster';

/** Only the clusters of `aws-eks` have this property, set or not. Those of `aws-eks-v2` lack it. */
export function isOfFirstEksModule(cluster: object): boolean {
  return 'kubectlRole' in cluster;
}

/** What writes a cluster's `aws-auth` map, once something has been mapped. */
export function awsAuthOf(cluster: IConstruct): IConstruct | undefined {
  return cluster.node.tryFindChild('AwsAuth');
}
