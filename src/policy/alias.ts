import { Stack } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { fail } from '../private/errors';

const made = new WeakMap<lambda.IFunction, Map<string, { alias: lambda.Alias; props: lambda.AliasProps }>>();

/**
 * The alias for a policy. Policies that share a function and a name share the alias, since Lambda allows the name once.
 *
 * @internal
 */
export function aliasOf(scope: Construct, props: lambda.AliasProps): lambda.Alias {
  const { aliasName, version } = props;
  const aliases = made.getOrInsert(version.lambda, new Map());
  const shared = aliases.get(aliasName);
  if (shared && shared.props.provisionedConcurrentExecutions !== props.provisionedConcurrentExecutions) {
    fail(scope, `it shares the alias ${shared.alias.node.path} with another policy, but not its provisionedConcurrentExecutions. Give the same, or another aliasName.`);
  }
  if (shared) return shared.alias;

  // A version cannot be exported from another stack: each change of code would rename an export that is in use.
  const alias = Stack.of(version) === Stack.of(scope)
    ? new lambda.Alias(scope, 'Alias', props)
    : new lambda.Alias(version.lambda, `ScaleInAlias${aliases.size || ''}`, props);
  aliases.set(aliasName, { alias, props });
  return alias;
}
