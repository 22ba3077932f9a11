import { Stack, Stage, type CfnResource } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { onSynthesisPhase } from './cdk-internals';
import { render, resourcesIn, type Rendered } from './cfn';

const surveys = new WeakMap<Stack, StackSurvey>();

/**
 * What our constructs look up in a stack at synthesis. Walking and rendering are slow, so the results are shared.
 * They are forgotten as each phase of a synthesis begins, so nothing that was looked up earlier reaches a template.
 */
export class StackSurvey {
  public static of(scope: IConstruct): StackSurvey {
    const stack = Stack.of(scope);
    if (!surveys.has(stack)) surveys.set(stack, new StackSurvey(stack));
    return surveys.get(stack)!;
  }

  private readonly results = new Map<unknown, unknown>();

  private constructor(public readonly stack: Stack) {
    onSynthesisPhase(stack, () => this.results.clear());
  }

  /** The stack's own resources, without those of nested stacks. */
  public get resources(): CfnResource[] {
    return this.once('resources', () => resourcesIn(this.stack).filter(({ stack }) => stack === this.stack));
  }

  /** Every construct that is deployed with the stack, those of other stacks included. */
  public get stage(): IConstruct[] {
    const root = Stage.of(this.stack) ?? this.stack.node.root;
    return this.once('stage', () => root.node.findAll());
  }

  public ofType(type: string): CfnResource[] {
    return this.once(type, () => this.resources.filter(({ cfnResourceType }) => cfnResourceType === type));
  }

  public byLogicalId(id: string): CfnResource | undefined {
    const index = () => new Map(this.resources.map((resource) => [this.stack.resolve(resource.logicalId), resource]));
    return this.once('logical ids', index).get(id);
  }

  /**
   * `render`, shared. Copy nothing from it into a template: until validation begins, a reference to another stack has
   * not become an import.
   */
  public render(resource: CfnResource): Rendered {
    return this.once(resource, () => render(resource));
  }

  public once<Result>(key: unknown, lookUp: () => Result): Result {
    if (!this.results.has(key)) this.results.set(key, lookUp());
    return this.results.get(key) as Result;
  }
}
