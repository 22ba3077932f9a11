import { Stack } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { fromRendered, render } from '../private/cfn';
import { shortHash } from '../private/hash';
import { digestOf } from '../private/provider';

/**
 * A version that is replaced exactly when the function changes.
 *
 * Only the deployment can tell when that is: a parameter may have a new value, or the role a new ARN, while a stack
 * that is given an `env` has another template and the same function. So a custom resource digests the function's
 * properties, and the digest is the version's description, whose change makes CloudFormation replace it.
 *
 * @internal
 */
export function publish(scope: Construct, fn: lambda.Function, rules: unknown): lambda.Version {
  const resource = fn.node.defaultChild as lambda.CfnFunction;
  const versioned = fromRendered({}, () => {
    // The first two are no part of a version, and the last will hold the digest.
    const { Tags, ReservedConcurrentExecutions, Description, ...properties } = render(resource).Properties;
    // CloudFormation does not support references to secrets in a custom resource.
    return JSON.parse(JSON.stringify(properties).replace(/\{\{resolve:(?=secretsmanager:|ssm-secure:)/g, '{{'));
  });
  const rulesHash = shortHash(scope, rules);
  const digest = digestOf(scope, 'Digest', [rulesHash, versioned]);
  // Lambda refuses to publish a function that has not changed, and not every new digest is a change in its eyes.
  resource.description = `${resource.description} (${digest})`;

  const version = new lambda.Version(scope, 'Version', { lambda: fn, description: digest });
  // With the rules in the logical id, `cdk diff` shows their new version, and an upgrade of the library moves nothing.
  const versionResource = version.node.defaultChild as lambda.CfnVersion;
  versionResource.overrideLogicalId(`${Stack.of(scope).getLogicalId(versionResource).slice(0, 247)}${rulesHash}`);
  return version;
}
