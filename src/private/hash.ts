import { createHash } from 'node:crypto';
import { Lazy, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Eight characters for a name or a logical id, worked out at synthesis from the value as the template has it. */
export function shortHash(scope: IConstruct, value: unknown): string {
  const stack = Stack.of(scope);
  const produce = () => createHash('sha256').update(JSON.stringify(stack.resolve(value))).digest('hex').slice(0, 8);
  return Lazy.uncachedString({ produce });
}
