import { Stack, Token } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { referencedResource, render } from '../private/cfn';
import { atSynth, fail, warn } from '../private/errors';
import type { CustomTerminationPolicyProps } from './props';

type Prop = keyof CustomTerminationPolicyProps;
const RULES: Prop[] = ['protect', 'avoid', 'prefer', 'zoneBalance', 'maxTerminating', 'dryRun'];
const FUNCTION_SETTINGS: Prop[] = [
  'memorySize',
  'timeout',
  'logGroup',
  'vpc',
  'vpcSubnets',
  'securityGroups',
  'skipNetworkCheck',
  'reservedConcurrentExecutions',
];
const ALIAS_ONLY: Prop[] = ['aliasName', 'provisionedConcurrentExecutions'];

function refuse(scope: Construct, props: CustomTerminationPolicyProps, names: Prop[], why: string): void {
  const given = names.filter((name) => props[name] !== undefined && props[name] !== false);
  if (given.length > 0) fail(scope, `${given.join(', ')} cannot be given with handler ${props.handler!.node.path}, ${why}. Leave out one or the other.`);
}

function checkEnvironment(scope: Construct, handler: lambda.IFunction): void {
  const [, , , arnRegion, arnAccount] = handler.functionArn.split(':');
  const stack = Stack.of(scope);
  const env = { region: arnRegion ?? handler.env.region, account: arnAccount ?? handler.env.account };
  for (const name of ['region', 'account'] as const) {
    const [its, ours] = [env[name], stack[name]];
    if (its !== ours && !Token.isUnresolved(its) && !Token.isUnresolved(ours)) {
      fail(scope, `handler is in ${name} ${its} and the group in ${ours}. Auto Scaling calls only a function in its own ${name}, so deploy it there.`);
    }
  }
}

function qualifierOf(handler: lambda.IFunction): string | undefined {
  const { aliasName, version } = handler as { aliasName?: string; version?: unknown };
  const target = referencedResource(handler.functionArn);
  if (lambda.CfnAlias.isCfnAlias(target) || lambda.CfnVersion.isCfnVersion(target)) return target.node.path;
  return aliasName ?? (typeof version === 'string' ? version : /:function:[^:]+:(.+)$/.exec(handler.functionArn)?.[1]);
}

/**
 * The version of the user's function to put an alias on, or undefined if the handler is an alias or version already.
 *
 * @internal
 */
export function versionOfOwnHandler(
  scope: Construct,
  handler: lambda.IFunction,
  props: CustomTerminationPolicyProps,
): lambda.IVersion | undefined {
  refuse(scope, props, [...RULES, ...FUNCTION_SETTINGS], 'because they apply only to the bundled function');
  checkEnvironment(scope, handler);
  const resource = ((handler as lambda.IVersion).lambda ?? handler).node.defaultChild;
  atSynth(scope, () => {
    if (!lambda.CfnFunction.isCfnFunction(resource)) return [];
    const reserved = render(resource).Properties.ReservedConcurrentExecutions;
    if (reserved < 2) warn(scope, 'littleConcurrency', `handler reserves a concurrency of ${reserved}, and Auto Scaling's retries overlap. Reserve at least 2.`);
    return [];
  });

  const qualifier = qualifierOf(handler);
  if (qualifier === '$LATEST' || (handler as Partial<lambda.IAlias>).version?.version === '$LATEST') {
    fail(scope, 'handler leads to $LATEST, which Auto Scaling refuses. Give the function itself, a published version, or an alias of one.');
  }
  if (qualifier !== undefined) {
    refuse(scope, props, ALIAS_ONLY, 'because it is an alias or version and is used as it is');
    return undefined;
  }
  if ('currentVersion' in handler) return handler.currentVersion as lambda.IVersion;
  warn(scope, 'importedHandler', 'handler is imported, so its version is published once and does not follow later changes. Import an alias of it instead.');
  return new lambda.Version(scope, 'Version', { lambda: handler });
}
