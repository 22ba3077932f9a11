import * as events from 'aws-cdk-lib/aws-events';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { BundledFunction } from './bundled-function';

/** Has EventBridge call the function on a pattern or a schedule. Rule and permission are in its subtree, so what waits for it waits for them. */
export function addTrigger(handler: BundledFunction, id: string, trigger: events.CfnRuleProps): void {
  const { functionArn } = handler.fn;
  const rule = new events.CfnRule(handler, id, { ...trigger, state: 'ENABLED', targets: [{ id: 'Function', arn: functionArn }] });
  new lambda.CfnPermission(handler, `${id}Permission`, {
    action: 'lambda:InvokeFunction',
    functionName: functionArn,
    principal: 'events.amazonaws.com',
    sourceArn: rule.attrArn,
  });
}
