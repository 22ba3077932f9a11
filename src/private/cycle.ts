import type { CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { Group } from './group';

export function checkNoCycle(_scope: Construct, group: Group, start: CfnResource): void {
  group.order.checkNoCycle(start);
}
