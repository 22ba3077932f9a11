import { CfnResource, Lazy, type IResolvable, type Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { referenceIn, templateEntryOf } from './cdk-internals';

/** Template JSON: any part may be an intrinsic such as `Fn::If`, whatever its declared type. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Rendered = any;

/** The resource as the template will have it, with the overrides that the L1 getters miss. Call it at synthesis. */
export function render(resource: CfnResource): Rendered {
  const entry: Rendered = resource.stack.resolve(templateEntryOf(resource));
  return { ...entry, Properties: entry?.Properties ?? {} };
}

/**
 * A value that is worked out from rendered resources, whenever the CDK writes it out.
 *
 * The CDK also resolves everything once beforehand, to find references between stacks. The rendered resources show it
 * their own, so that pass gets `standIn`, which must be valid where the value goes.
 */
export function fromRendered(standIn: unknown, produce: () => unknown): IResolvable {
  return Lazy.uncachedAny({ produce: ({ preparing }) => (preparing ? standIn : produce()) });
}

export function resourcesIn(scope: IConstruct): CfnResource[] {
  return scope.node.findAll().filter(CfnResource.isCfnResource);
}

/** The resource that a `Ref` or `Fn::GetAtt` token stands for. */
export function referencedResource(token: string): CfnResource | undefined {
  return referenceIn(token)?.resource;
}

/** Whether two values, literal or deploy-time, are the same in this stack's template. */
export function isSame(stack: Stack, a: unknown, b: unknown): boolean {
  return JSON.stringify(stack.resolve(a)) === JSON.stringify(stack.resolve(b));
}
