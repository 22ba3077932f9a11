/** What every step that runs on the instance needs. */
import { Names, Stack, Token } from 'aws-cdk-lib';
import { OperatingSystemType } from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import { SHELL_DOCUMENT } from '../../core/step-settings';
import { EVERYTHING } from '../../private/bundled-function';
import { fail } from '../../private/errors';
import { acknowledge } from '../../private/nag';
import type { StepHost } from '../../private/step-host';

/** The agent takes commands over `ssmmessages`, or `ec2messages` if it is older. Neither has resources. */
const AGENT_ACTIONS = [
  'ssm:UpdateInstanceInformation',
  'ssmmessages:CreateControlChannel',
  'ssmmessages:CreateDataChannel',
  'ssmmessages:OpenControlChannel',
  'ssmmessages:OpenDataChannel',
  'ec2messages:AcknowledgeMessage',
  'ec2messages:DeleteMessage',
  'ec2messages:FailMessage',
  'ec2messages:GetEndpoint',
  'ec2messages:GetMessages',
  'ec2messages:SendReply',
];

/** Names that only AWS may give a document. Such documents have no account in their ARN. */
const OWNED_BY_AWS = /^(aws|amazon|amzn)/i;

/**
 * A policy of our own on the instances' role. The group can wait for it, whatever else the role's policies refer to and whichever stack it is in.
 *
 * @internal
 */
export function instancePolicy(host: StepHost, usedBy: string): iam.Policy {
  const id = 'StepsInstancePolicy';
  const role = host.instanceRole(usedBy);
  let policy = host.scope.node.tryFindChild(id) as iam.Policy | undefined;
  if (!policy) {
    // The default name is the logical id, which two stacks that share a role could both have.
    policy = new iam.Policy(host.scope, id, { policyName: `${Names.uniqueResourceName(host.scope, { maxLength: 120 })}Steps` });
    policy.addStatements(new iam.PolicyStatement({ actions: AGENT_ACTIONS, resources: ['*'] }));
    acknowledge(policy, 'IAM5', 'The Systems Manager agent\'s actions take no resource, and log files have no fixed names.');
    role.attachInlinePolicy(policy);
    host.group.dependOn(policy);
  }
  return policy;
}

function documentArns(stack: Stack, document: string): string[] {
  if (document.startsWith('arn:')) return [document];
  const accounts = Token.isUnresolved(document) ? [stack.account, ''] : [OWNED_BY_AWS.test(document) ? '' : stack.account];
  return accounts.map((account) => stack.formatArn({ service: 'ssm', account, resource: 'document', resourceName: document }));
}

/**
 * Lets the handler run one document on the group's instances, and their agent take it.
 *
 * @internal
 */
export function allowCommand(host: StepHost, usedBy: string, document: string): void {
  const { scope, group, handler } = host;
  instancePolicy(host, usedBy);
  // The tag condition would never hold for the document, so that has its own statement.
  handler.allow(['ssm:SendCommand'], { resources: documentArns(Stack.of(scope), document) });
  handler.allow(['ssm:SendCommand'], group.instanceScope('ssm:resourceTag'));
  handler.allow(['ssm:GetCommandInvocation', 'ssm:ListCommands'], EVERYTHING);
}

/** @internal */
export function runsWindows({ group }: StepHost): boolean {
  return group.l2?.osType === OperatingSystemType.WINDOWS;
}

/**
 * For steps whose shell script the handler writes.
 *
 * @internal
 */
export function allowShellScript(host: StepHost, usedBy: string): void {
  if (runsWindows(host)) fail(host.scope, `${usedBy} runs a POSIX shell script, but ${host.group.path} runs Windows. Use HookStep.runCommand, which runs PowerShell there.`);
  allowCommand(host, usedBy, SHELL_DOCUMENT);
}
