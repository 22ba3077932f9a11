import { Stack, Token, type IResource } from 'aws-cdk-lib';
import { referencedResource } from '../private/cfn';
import { checkNoCycle } from '../private/cycle';
import { fail } from '../private/errors';
import type { SignalHost } from '../private/signal-host';

/**
 * The ARN of a user's resource that the handler will use, once it is known to be of the right kind, in the handler's region,
 * and able to exist before the group does.
 *
 * @internal
 */
export function arnOf<Field extends string>(
  { scope, group }: SignalHost,
  usedBy: string,
  resource: IResource & Record<Field, string>,
  field: Field,
  expected: string,
): string {
  const arn = resource?.[field];
  if (typeof arn !== 'string') fail(scope, `${usedBy} was given ${resource?.node?.path ?? JSON.stringify(resource)}, but needs ${expected}. Pass the construct, or import it.`);

  const [here, there] = [Stack.of(scope).region, resource.env.region];
  if (!Token.isUnresolved(here) && !Token.isUnresolved(there) && here !== there) {
    fail(scope, `${usedBy} was given ${resource.node.path}, which is in ${there}. Use one in ${here}, where the group is.`);
  }
  const defined = referencedResource(arn);
  if (group.resource && defined) checkNoCycle(scope, group, defined);
  return arn;
}
