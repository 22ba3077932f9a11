import type { CfnFunction } from 'aws-cdk-lib/aws-lambda';
import { Stack } from 'aws-cdk-lib';
import type { Rendered } from './cfn';
import { holdsUsersValues } from './deploy-time';

const LIMIT = 4096;
/** Settings this short fit, with their quotes escaped and with a weight for each of a group's 40 instance types. */
const SURELY_FITS = 1000;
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
export function checkEnvironmentSize(fn: CfnFunction, settings: unknown): string[] {
  if (Buffer.byteLength(JSON.stringify(settings)) <= SURELY_FITS && !holdsUsersValues(settings)) return [];
  const variables: Record<string, Rendered> = Stack.of(fn).resolve(fn.environment)?.variables ?? {};
  const texts = Object.entries(variables).map(([name, value]) => [name, textOf(value)]);
  const size = Buffer.byteLength(JSON.stringify(Object.fromEntries(texts)));
  if (size <= LIMIT) return [];
  return [`The settings take about ${size} bytes, and Lambda allows a function ${LIMIT} of environment. Use fewer or shorter rules and steps.`];
}
