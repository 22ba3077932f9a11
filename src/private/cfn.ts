import { CfnResource, Stack, Tokenization } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Template JSON: any part may be an intrinsic such as `Fn::If`, whatever its declared type. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Rendered = any;

/** The resource as the template will have it, overrides included, which the L1 getters miss. Call it at synthesis. */
export function render(resource: CfnResource): Rendered {
  const fragment = (resource as unknown as { _toCloudFormation(): object })._toCloudFormation();
  const { Resources } = Stack.of(resource).resolve(fragment);
  const [entry] = Object.values<Rendered>(Resources);
  return { ...entry, Properties: entry.Properties ?? {} };
}

export function resourcesIn(scope: IConstruct): CfnResource[] {
  return scope.node.findAll().filter(CfnResource.isCfnResource);
}

/** The resource that a `Ref` or `Fn::GetAtt` token stands for. */
export function referencedResource(token: string): CfnResource | undefined {
  const target = (Tokenization.reverseString(token).firstToken as { target?: IConstruct } | undefined)?.target;
  return target && CfnResource.isCfnResource(target) ? target : undefined;
}
