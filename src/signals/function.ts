import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { SignalHost } from '../private/signal-host';
import { arnOf } from './resource-arn';

/**
 * Grants the very function, version or alias, where `grantInvoke` would add every other version too. Returns its ARN.
 *
 * @internal
 */
export function allowInvoke(host: SignalHost, usedBy: string, fn: IFunction): string {
  const arn = arnOf(host, usedBy, fn, 'functionArn', 'a Lambda function, version or alias');
  host.handler.allow(['lambda:InvokeFunction'], { resources: [arn] });
  return arn;
}
