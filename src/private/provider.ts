import { CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { RESOURCE_TYPES } from '../core/names';
import { BundledFunction } from './bundled-function';

function perStack<Made extends Construct>(scope: Construct, id: string, make: (stack: Stack, id: string) => Made): Made {
  const stack = Stack.of(scope);
  return stack.node.tryFindChild(id) as Made | undefined ?? make(stack, id);
}

function provider(scope: Construct): BundledFunction {
  return perStack(scope, 'ScaleInProvider', (stack, id) => new BundledFunction(stack, id, {
    entry: 'provider',
    description: 'Custom resources of cdk-scale-in',
    timeout: Duration.minutes(3),
    memorySize: 256,
  }));
}

export function defaultServiceLinkedRoleArn(scope: Construct): string {
  const resourceName = 'aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling';
  return Stack.of(scope).formatArn({ service: 'iam', region: '', resource: 'role', resourceName });
}

/** `AWS::IAM::ServiceLinkedRole` fails where the role exists, and would delete it with the stack. */
export function ensureServiceLinkedRole(scope: Construct): Construct {
  return perStack(scope, 'ScaleInServiceLinkedRole', (stack, id) => {
    const handler = provider(stack);
    handler.allow(['iam:CreateServiceLinkedRole'], {
      resources: [defaultServiceLinkedRoleArn(stack)],
      conditions: { StringEquals: { 'iam:AWSServiceName': 'autoscaling.amazonaws.com' } },
    });
    return new CustomResource(stack, id, { resourceType: RESOURCE_TYPES.serviceLinkedRole, serviceToken: handler.fn.functionArn });
  });
}

/** A short text that changes whenever one of these deploy-time values does. */
export function digestOf(scope: Construct, id: string, values: string[]): string {
  const serviceToken = provider(scope).fn.functionArn;
  return new CustomResource(scope, id, { resourceType: RESOURCE_TYPES.digest, serviceToken, properties: { Values: values } }).ref;
}
