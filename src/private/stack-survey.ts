import { CfnResource, Stack, Stage } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { onSynthesisPhase } from './cdk-internals';
import { render, type Rendered } from './cfn';

const surveys = new WeakMap<Stack, StackSurvey>();

/**
 * What our constructs look up in a stack at synthesis. Walking and rendering are slow, so the results are shared.
 * They are forgotten as each phase of a synthesis begins, so nothing that was looked up earlier reaches a template.
 */
export class StackSurvey {
  public static of(scope: IConstruct): StackSurvey {
    const stack = Stack.of(scope);
    return surveys.getOrInsertComputed(stack, () => new StackSurvey(stack));
  }

  private readonly results = new Map<unknown, unknown>();

  private constructor(public readonly stack: Stack) {
    onSynthesisPhase(stack, () => this.results.clear());
  }

  public get constructs(): IConstruct[] {
    return this.once('constructs', () => this.stack.node.findAll());
  }

  /** Every construct that is deployed with the stack. This is slow in a large app, so try the stack first. */
  public get stage(): IConstruct[] {
    return this.once('stage', () => (Stage.of(this.stack) ?? this.stack.node.root).node.findAll());
  }

  /** The stack's own resources, without those of nested stacks. */
  public get resources(): CfnResource[] {
    const isOwn = ({ stack }: CfnResource) => stack === this.stack;
    return this.once('resources', () => this.constructs.filter(CfnResource.isCfnResource).filter(isOwn));
  }

  public ofType(type: string): CfnResource[] {
    return this.once(type, () => this.resources.filter(({ cfnResourceType }) => cfnResourceType === type));
  }

  public byLogicalId(id: string): CfnResource | undefined {
    // Working out an id is slow, and what is looked for is mostly the network, which comes first.
    const ids = this.once('logical ids', () => [] as string[]);
    return this.resources.find(({ logicalId }, n) => (ids[n] ??= this.stack.resolve(logicalId)) === id);
  }

  /**
   * `render`, shared. Copy nothing from it into a template: until validation begins, a reference to another stack has
   * not become an import.
   */
  public render(resource: CfnResource): Rendered {
    return this.once(resource, () => render(resource));
  }

  public once<Result>(key: unknown, lookUp: () => Result): Result {
    return this.results.getOrInsertComputed(key, () => lookUp()) as Result;
  }
}
