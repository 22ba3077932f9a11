import { Stack } from 'aws-cdk-lib';
import { Port, type ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IConstruct } from 'constructs';
import type { SignalHost } from './signal-host';

/** Lets the handler, which must be in a VPC, connect to a TCP port of these security groups. */
export function openPort(host: SignalHost, targets: ISecurityGroup[], port: number, description: string): void {
  const { scope, group, handler } = host;
  const own = handler.fn.connections.securityGroups;
  const rules = () => [...targets, ...own].flatMap(({ node }) => node.children);
  const before = new Set(rules());
  // A rule for a security group of another stack has to land in this one, or the stacks would refer to each other.
  const isRemote = (construct: IConstruct) => Stack.of(construct) !== Stack.of(scope);
  for (const from of own) {
    for (const to of targets) {
      to.addIngressRule(from, Port.tcp(port), description, isRemote(to));
      if (!from.allowAllOutbound) from.addEgressRule(to, Port.tcp(port), description, isRemote(from));
    }
  }
  // Otherwise a stack's deletion could close the port while the last instances drain.
  group.dependOn(...rules().filter((rule) => !before.has(rule) && !isRemote(rule)));
}
