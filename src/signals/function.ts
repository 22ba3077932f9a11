import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { FunctionSettings } from '../core/signal-settings';
import type { SignalHost } from '../private/signal-host';
import type { SignalDefinition } from './definition';
import { arnOf, checkPrecedesGroup } from './resource-arn';

const functionArn = (scope: Construct, usedBy: string, fn: IFunction) =>
  arnOf(scope, usedBy, fn, 'functionArn', 'a Lambda function, version or alias');

/**
 * Grants the very function, version or alias, where `grantInvoke` would add every other version too. Returns its ARN.
 *
 * @internal
 */
export function allowInvoke(host: SignalHost, usedBy: string, fn: IFunction): string {
  const arn = functionArn(host.scope, usedBy, fn);
  checkPrecedesGroup(host, arn);
  host.handler.allow(['lambda:InvokeFunction'], { resources: [arn] });
  return arn;
}

/** @internal */
export function functionSignal(fn: IFunction): SignalDefinition<FunctionSettings> {
  return {
    settings: ({ scope }) => ({ kind: 'function', arn: functionArn(scope, 'Signal.fromFunction', fn) }),
    grant: (host) => allowInvoke(host, 'Signal.fromFunction', fn),
  };
}
