import { Stack, Token, type IResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { referencedResource } from '../private/cfn';
import { fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';

/**
 * The ARN of a user's resource, once it is known to be of the right kind and in the group's region.
 *
 * @internal
 */
export function arnOf<Field extends string>(
  scope: Construct,
  usedBy: string,
  resource: IResource & Record<Field, string>,
  field: Field,
  expected: string,
): string {
  const arn = resource?.[field];
  if (typeof arn !== 'string') {
    fail(scope, `${usedBy} was given ${resource?.node?.path ?? JSON.stringify(resource)}, but needs ${expected}. Pass the construct, or import it.`);
  }

  const [here, there] = [Stack.of(scope).region, resource.env.region];
  if (!Token.isUnresolved(here) && !Token.isUnresolved(there) && here !== there) {
    fail(scope, `${usedBy} was given ${resource.node.path}, which is in ${there}. Use one in ${here}, where the group is.`);
  }
  return arn;
}

/**
 * The group waits for our function, and the function refers to this resource. So it must not refer to the group.
 *
 * @internal
 */
export function checkPrecedesGroup({ group }: SignalHost, arn: string): void {
  const defined = referencedResource(arn);
  if (group.resource && defined) group.order.checkNoCycle(defined);
}
