import * as events from 'aws-cdk-lib/aws-events';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { BundledFunction } from './bundled-function';

/**
 * Has EventBridge call the function on a pattern or a schedule.
 * The rule and its permission are in the function's subtree, so whatever waits for the function waits for them too.
 */
export function addTrigger(handler: BundledFunction, id: string, trigger: events.CfnRuleProps): void {
  const { functionArn } = handler;
  const targets = [{ id: 'Function', arn: functionArn }];
  const rule = new events.CfnRule(handler, id, { ...trigger, state: 'ENABLED', targets });
  new lambda.CfnPermission(handler, `${id}Permission`, {
    action: 'lambda:InvokeFunction',
    functionName: functionArn,
    principal: 'events.amazonaws.com',
    sourceArn: rule.attrArn,
  });
}
