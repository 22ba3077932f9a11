import type { CfnFunction } from 'aws-cdk-lib/aws-lambda';
import { Stack } from 'aws-cdk-lib';
import type { Rendered } from './cfn';

const LIMIT = 4096;
/** Stands in for a deploy-time value: about as long as an ARN with a generated name. */
const UNKNOWN_VALUE = 'x'.repeat(128);
const PSEUDO_PARAMETER = 'x'.repeat(16);

function textOf(value: Rendered): string {
  if (typeof value !== 'object') return String(value);
  const [separator, parts] = value['Fn::Join'] ?? [];
  if (Array.isArray(parts)) return parts.map(textOf).join(separator);
  return /^AWS::(Region|AccountId|Partition)$/.test(value.Ref) ? PSEUDO_PARAMETER : UNKNOWN_VALUE;
}

/** Lambda measures the environment as one JSON text, so each quote in the settings counts twice. */
export function checkEnvironmentSize(fn: CfnFunction): string[] {
  const variables: Record<string, Rendered> = Stack.of(fn).resolve(fn.environment)?.variables ?? {};
  const texts = Object.entries(variables).map(([name, value]) => [name, textOf(value)]);
  const size = Buffer.byteLength(JSON.stringify(Object.fromEntries(texts)));
  if (size <= LIMIT) return [];
  return [`The settings take about ${size} bytes, and Lambda allows a function ${LIMIT} of environment. Use fewer or shorter rules and steps.`];
}
