/** The custom resources, and the one function in each stack that serves them: `lambda/provider.ts`. */
import { Aws, CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { CfnAlias, CfnPermission } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { RESOURCE_TYPES, SERVICE_LINKED_ROLE, STACK_TAG, type DetachmentProperties } from '../core/names';
import { BundledFunction, EVERYTHING } from './bundled-function';
import { groupArn } from './group';

function perStack<Made extends Construct>(scope: Construct, id: string, make: (stack: Stack) => Made): Made {
  const stack = Stack.of(scope);
  return stack.node.tryFindChild(id) as Made | undefined ?? make(stack);
}

function provider(scope: Construct): BundledFunction {
  const id = 'ScaleInProvider';
  return perStack(scope, id, (stack) => new BundledFunction(stack, id, {
    entry: 'provider',
    description: 'Custom resources of cdk-scale-in',
    timeout: Duration.minutes(3),
    memorySize: 256,
  }));
}

function roleArn(scope: Construct, resourceName: string): string {
  return Stack.of(scope).formatArn({ service: 'iam', region: '', resource: 'role', resourceName });
}

export function defaultServiceLinkedRoleArn(scope: Construct): string {
  return roleArn(scope, `aws-service-role/autoscaling.amazonaws.com/${SERVICE_LINKED_ROLE}`);
}

/** `AWS::IAM::ServiceLinkedRole` fails where the role exists, and would delete it with the stack. */
export function ensureServiceLinkedRole(scope: Construct): Construct {
  const id = 'ScaleInServiceLinkedRole';
  return perStack(scope, id, (stack) => {
    const handler = provider(stack);
    const arn = defaultServiceLinkedRoleArn(stack);
    // IAM does not know the path of a role that is missing.
    handler.allow(['iam:GetRole'], { resources: [arn, roleArn(stack, SERVICE_LINKED_ROLE)] });
    handler.allow(['iam:CreateServiceLinkedRole'], {
      resources: [arn],
      conditions: { StringEquals: { 'iam:AWSServiceName': 'autoscaling.amazonaws.com' } },
    });
    const serviceToken = handler.functionArn;
    return new CustomResource(stack, id, { resourceType: RESOURCE_TYPES.serviceLinkedRole, serviceToken });
  });
}

/** A short text that changes exactly when one of these values does, as the deployment resolves them. */
export function digestOf(scope: Construct, id: string, values: unknown[]): string {
  return new CustomResource(scope, id, {
    resourceType: RESOURCE_TYPES.digest,
    serviceToken: provider(scope).functionArn,
    properties: { Values: values },
  }).ref;
}

/**
 * A resource that takes the alias off the stack's groups when it is deleted, which is before the alias and its
 * permission are. A group that named a deleted function could not scale in at all.
 *
 * It finds the groups by the stack's tag. If it referred to one, it would be deleted first, and would lift the
 * protections of a group whose own deletion then fails.
 */
export function detachBeforeDeletion(scope: Construct, alias: CfnAlias, permission: CfnPermission): Construct {
  const handler = provider(scope);
  handler.allow(['autoscaling:DescribeAutoScalingGroups'], EVERYTHING);
  handler.allow(['cloudformation:DescribeStacks', 'cloudformation:GetTemplate'], { resources: [Aws.STACK_ID] });
  handler.allow(['autoscaling:UpdateAutoScalingGroup'], {
    resources: [groupArn(scope, '*')],
    conditions: { StringEquals: { [`autoscaling:ResourceTag/${STACK_TAG}`]: Aws.STACK_ID } },
    neededBy: RESOURCE_TYPES.detachment,
  });
  const detachment = new CustomResource(scope, 'Detachment', {
    resourceType: RESOURCE_TYPES.detachment,
    serviceToken: handler.functionArn,
    properties: { PolicyArn: alias.ref, AliasLogicalId: alias.logicalId } satisfies DetachmentProperties,
  });
  detachment.node.addDependency(permission, handler.role);
  return detachment;
}
