import { createHash } from 'node:crypto';
import { Fn, Lazy, Stack, Token, Tokenization } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { render } from '../private/cfn';
import { deployTimeParts } from '../private/deploy-time';
import { digestOf } from '../private/provider';

/** A version's description has 256 characters: room for the hash, one name or ARN, and a few numbers. */
const INLINE = { texts: 1, numbers: 4 };

const hashOf = (value: unknown, length: number) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);

/** The values in `settings` that only a deployment knows and that can change from one to the next. */
function deployTimeValues(settings: unknown): { texts: string[]; numbers: string[] } {
  const texts = new Set<string>();
  const numbers = new Set<string>();
  JSON.stringify(settings, (_key, value) => {
    if (typeof value === 'number' && Token.isUnresolved(value)) numbers.add(Tokenization.stringifyNumber(value));
    if (Array.isArray(value) && Token.isUnresolved(value)) texts.add(Fn.join(',', value));
    if (typeof value === 'string') deployTimeParts(value).forEach((part) => texts.add(part));
    return value;
  });
  return { texts: [...texts], numbers: [...numbers] };
}

/**
 * A version that follows the function. CloudFormation replaces a version when its description changes, so that holds a hash of the
 * function's settings and code, and the deploy-time values in them. The logical id depends on the rules alone, so an upgrade leaves it be.
 *
 * @internal
 */
export function publish(scope: Construct, fn: lambda.Function, rules: unknown, functionSettings: unknown): lambda.Version {
  const stack = Stack.of(scope);
  const resource = fn.node.defaultChild as lambda.CfnFunction;
  const rulesHash = Lazy.string({ produce: () => hashOf(stack.resolve(rules), 8) });
  // Lambda refuses to publish a function that has not changed, as when a literal becomes a parameter of the same value.
  resource.description = `${resource.description} (rules ${rulesHash})`;

  const functionHash = Lazy.string({
    produce: () => {
      // These two belong to the function, and are no part of a version.
      const { Tags, ReservedConcurrentExecutions, ...versioned } = render(resource).Properties;
      return hashOf(versioned, 16);
    },
  });
  const { texts, numbers } = deployTimeValues([rules, functionSettings]);
  const values = [...numbers, ...texts];
  const fits = texts.length <= INLINE.texts && numbers.length <= INLINE.numbers;
  const description = [functionHash, ...(fits ? values : [digestOf(scope, 'Digest', values)])].join(' ');

  const version = new lambda.Version(scope, 'Version', { lambda: fn, description });
  const versionResource = version.node.defaultChild as lambda.CfnVersion;
  versionResource.overrideLogicalId(`${stack.resolve(versionResource.logicalId).slice(0, 247)}${rulesHash}`);
  return version;
}
