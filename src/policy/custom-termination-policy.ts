import { Token } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { checkNoCycle } from '../private/cycle';
import { checkInteger, fail } from '../private/errors';
import { Group } from '../private/group';
import { attach } from './attach';
import { bundledHandler } from './bundled-handler';
import { invokePermission } from './invoke-permission';
import { versionOfOwnHandler } from './own-handler';
import type { CustomTerminationPolicyProps } from './props';

const ALIAS_NAME = /^(?!\d+$)[\w-]{1,128}$/;

/**
 * Lets a Lambda function choose the instances that an Auto Scaling group terminates.
 *
 * It publishes a version and an alias, lets Auto Scaling invoke them, and puts the alias first in the group's termination policies.
 * Adding it to a running group replaces no instance.
 */
export class CustomTerminationPolicy extends Construct {
  /** The ARN that goes first in the group's termination policies. */
  public readonly policyArn: string;

  /** The alias that the group calls. Undefined only if `handler` is a version, or was imported by a qualified ARN. */
  public readonly alias?: lambda.IAlias;

  /** Where each decision is logged. Undefined only with your own `handler`. */
  public readonly logGroup?: logs.ILogGroup;

  constructor(scope: Construct, id: string, props: CustomTerminationPolicyProps) {
    super(scope, id);
    const group = new Group(this, props.autoScalingGroup);
    this.checkProps(group, props);

    const { handler, aliasName = 'live', provisionedConcurrentExecutions } = props;
    const bundled = handler ? undefined : bundledHandler(this, group, props);
    const version = handler ? versionOfOwnHandler(this, handler, props) : bundled!.version;
    const target = version ? new lambda.Alias(this, 'Alias', { aliasName, version, provisionedConcurrentExecutions }) : handler!;
    this.alias = 'aliasName' in target ? target as lambda.IAlias : undefined;
    this.logGroup = bundled?.handler.logGroup;
    // An L2 alias rebuilds its ARN from pieces; its Ref is the same ARN, and readable in a diff.
    this.policyArn = lambda.CfnAlias.isCfnAlias(target.node.defaultChild) ? target.node.defaultChild.ref : target.functionArn;

    const permission = invokePermission(this, group, this.policyArn, props);
    if (props.attach === false) return;
    attach(this, group, this.policyArn, props.fallbackPolicies);
    group.dependOn(permission);
    if (!bundled || Token.isUnresolved(JSON.stringify(bundled.settings.signals.filter(({ kind }) => kind !== 'leases')))) {
      checkNoCycle(this, group, permission);
    }
  }

  private checkProps(group: Group, { attach = true, fallbackPolicies, aliasName, provisionedConcurrentExecutions }: CustomTerminationPolicyProps): void {
    if (attach && !group.resource) {
      fail(this, `the group ${group.path} is imported, so its termination policies cannot be set here. Set attach: false, and put policyArn first in them where the group is managed.`);
    }
    if (attach) group.requireSameStack();
    if (!attach && fallbackPolicies) fail(this, 'fallbackPolicies has no effect with attach: false. List them after policyArn where the group is managed.');
    if (aliasName !== undefined && !Token.isUnresolved(aliasName) && !ALIAS_NAME.test(aliasName)) {
      fail(this, `aliasName is "${aliasName}", but must be up to 128 letters, digits, hyphens and underscores, and not digits alone.`);
    }
    checkInteger(this, 'provisionedConcurrentExecutions', provisionedConcurrentExecutions, 1);
  }
}
