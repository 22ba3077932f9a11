import { createHash } from 'node:crypto';
import { Lazy } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { StackSurvey } from './stack-survey';

/** Eight characters for a name or a logical id, worked out at synthesis from the value as the template has it. */
export function shortHash(scope: IConstruct, value: unknown): string {
  const survey = StackSurvey.of(scope);
  const hash = () => createHash('sha256').update(JSON.stringify(survey.stack.resolve(value))).digest('hex').slice(0, 8);
  const key = typeof value === 'string' ? `hash of ${value}` : hash;
  return Lazy.uncachedString({ produce: () => survey.once(key, hash) });
}
