/** What every step that runs on the instance needs. */
import { Stack, Token } from 'aws-cdk-lib';
import { SHELL_DOCUMENT } from '../../core/step-settings';
import { EVERYTHING } from '../../private/bundled-function';
import { fail } from '../../private/errors';
import type { StepHost } from '../../private/step-host';

/**
 * All of AWS's AmazonSSMManagedEC2InstanceDefaultPolicy. An agent whose role allows UpdateInstanceInformation leaves
 * Default Host Management Configuration, so with less than this it would lose patching and inventory.
 */
const AGENT_ACTIONS = [
  'ssm:DescribeAssociation',
  'ssm:DescribeDocument',
  'ssm:GetDeployablePatchSnapshotForInstance',
  'ssm:GetDocument',
  'ssm:GetManifest',
  'ssm:ListAssociations',
  'ssm:ListInstanceAssociations',
  'ssm:PutComplianceItems',
  'ssm:PutConfigurePackageResult',
  'ssm:PutInventory',
  'ssm:UpdateAssociationStatus',
  'ssm:UpdateInstanceAssociationStatus',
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

function documentArns(stack: Stack, document: string): string[] {
  if (document.startsWith('arn:')) return [document];
  const arn = (account: string) => (
    stack.formatArn({ service: 'ssm', account, resource: 'document', resourceName: document })
  );
  if (Token.isUnresolved(document)) return [arn(stack.account), arn('')];
  return [arn(OWNED_BY_AWS.test(document) ? '' : stack.account)];
}

/**
 * Lets the handler run one document on the group's instances, and their agent take it.
 *
 * @internal
 */
export function allowCommand(host: StepHost, usedBy: string, document: string): void {
  const { scope, group, handler, instances } = host;
  if (instances.props.grantSystemsManager !== false) instances.allow(usedBy, AGENT_ACTIONS, EVERYTHING);
  instances.call('ssm', 'ssmmessages');
  // The tag condition would never hold for the document, so that has its own statement.
  handler.allow(['ssm:SendCommand'], { resources: documentArns(Stack.of(scope), document) });
  handler.allow(['ssm:SendCommand'], group.instanceScope('ssm:resourceTag'));
  handler.allow(['ssm:GetCommandInvocation'], EVERYTHING);
}

/**
 * What a command needs besides if it must run once: to be found again, watched and cancelled.
 *
 * @internal
 */
export function allowRunningOnce({ handler }: StepHost): void {
  handler.allow(['ssm:ListCommands', 'ssm:DescribeInstanceInformation', 'ssm:CancelCommand'], EVERYTHING);
}

/**
 * For steps whose shell script the handler writes.
 *
 * @internal
 */
export function allowShellScript(host: StepHost, usedBy: string): void {
  if (host.group.runsWindows) {
    fail(host.scope, `${usedBy} runs a POSIX shell script, but ${host.group.path} runs Windows. Use HookStep.runCommand, which runs PowerShell there.`);
  }
  allowCommand(host, usedBy, SHELL_DOCUMENT);
}
