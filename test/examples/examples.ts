import * as fs from 'node:fs';
import * as path from 'node:path';
import { App, type Stack } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';

export const EXAMPLES_FOLDER = path.join(__dirname, '..', '..', 'examples');

/** The TypeScript examples. A new folder with a `stack.ts` joins every check. */
export const EXAMPLES = fs
  .readdirSync(EXAMPLES_FOLDER)
  .filter((name) => fs.existsSync(path.join(EXAMPLES_FOLDER, name, 'stack.ts')));

/** The example's stack in a new app, with the context that the CDK CLI would give it. */
export function exampleStack(name: string): Stack {
  const { context } = require(path.join(EXAMPLES_FOLDER, name, 'cdk.json'));
  const [ExampleStack] = Object.values<any>(require(path.join(EXAMPLES_FOLDER, name, 'stack.ts')));
  return new ExampleStack(new App({ context }), ExampleStack.name.replace(/Stack$/, ''));
}

export function nagFindings(stack: Stack): string[] {
  const { violations } = new AwsSolutionsChecks().validateScope(stack);
  return violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.map(({ constructPath }) => `${constructPath}: ${ruleName}`));
}
