import { Stack, Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct, IConstruct } from 'constructs';
import type { HttpSettings } from '../core/signal-settings';
import { checkInteger, checkNumber, checkText, fail, warn } from '../private/errors';
import type { SignalHost } from '../private/signal-host';
import { allowDescribeInstances } from './instance';

/** Where an instance tells a number about itself. */
export interface HttpSignalProps {
  /** The port on the instance's private address. The request is plain HTTP. */
  readonly port: number;

  /** The path, from its leading `/`, with a query if you need one. */
  readonly path: string;

  /**
   * The field of a JSON reply that holds the number. Dots reach into nested objects, as in `jobs.active`.
   *
   * @default - the whole reply is the number
   */
  readonly jsonField?: string;

  /**
   * The value of an instance that refuses the connection, as one does whose server is not running.
   *
   * It never stands in for silence, an error status or a reply without a number.
   *
   * @default - it has no value, so a protection holds it and a preference ranks it last
   */
  readonly ifMissing?: number;

  /**
   * The instances' security group, which gets a rule that lets the function in.
   *
   * @default - those of the `AutoScalingGroup` construct; for any other group a warning asks you to add the rule
   */
  readonly instanceSecurityGroup?: ec2.ISecurityGroup;
}

/** @internal */
export function checkPortAndPath(scope: Construct, usedBy: string, port: number, path: string): void {
  checkInteger(scope, `the port of ${usedBy}`, port ?? NaN, 1, 65535);
  checkText(scope, `the path of ${usedBy}`, path, 2048);
  if (!Token.isUnresolved(path) && !path.startsWith('/')) {
    fail(scope, `the path of ${usedBy} is ${JSON.stringify(path)}, but must start with "/". Leave out the scheme, host and port.`);
  }
}

const RULE_DESCRIPTION = 'Signal.http of cdk-scale-in';

function letFunctionIn({ scope, group, handler }: SignalHost, { port, instanceSecurityGroup }: HttpSignalProps): void {
  const instances = instanceSecurityGroup?.connections ?? group.connections;
  if (!instances?.securityGroups.length) {
    warn(scope, 'httpSecurityGroupUnknown', `The security groups of ${group.path} are not known here, so nothing lets the function reach port ${port} for Signal.http. `
    + 'Give the signal instanceSecurityGroup, or add that rule yourself.');
    return;
  }
  const securityGroups = [...instances.securityGroups, ...handler.fn.connections.securityGroups];
  const rules = () => securityGroups.flatMap(({ node }) => node.children);
  const before = new Set(rules());
  // A rule for a security group of another stack has to land in this one, or the stacks would refer to each other.
  const isRemote = (construct: IConstruct) => Stack.of(construct) !== Stack.of(scope);
  for (const from of handler.fn.connections.securityGroups) {
    for (const to of instances.securityGroups) {
      to.addIngressRule(from, ec2.Port.tcp(port), RULE_DESCRIPTION, isRemote(to));
      if (!from.allowAllOutbound) from.addEgressRule(to, ec2.Port.tcp(port), RULE_DESCRIPTION, isRemote(from));
    }
  }
  // Otherwise a stack's deletion could close the port while the last instances drain.
  group.dependOn(...rules().filter((rule) => !before.has(rule) && !isRemote(rule)));
}

/** @internal */
export function bindHttp(host: SignalHost, props: HttpSignalProps): HttpSettings {
  const { scope, handler } = host;
  const { port, path, jsonField, ifMissing } = props;
  checkPortAndPath(scope, 'Signal.http', port, path);
  if (jsonField !== undefined) checkText(scope, 'jsonField', jsonField, 255);
  checkNumber(scope, 'ifMissing', ifMissing);
  if (!handler.props.vpc) {
    fail(scope, `Signal.http asks each instance on port ${port} of its private address, but vpc is not set. Set it to the group's VPC.`);
  }
  allowDescribeInstances(host);
  letFunctionIn(host, props);
  return { kind: 'http', port, path, jsonField, ifMissing };
}
