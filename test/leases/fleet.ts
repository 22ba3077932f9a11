import type { AutoScalingGroupProps } from 'aws-cdk-lib/aws-autoscaling';
import { CustomTerminationPolicy, Protection, WorkLeases, type WorkLeasesProps } from '../../src';
import type { Account } from '../stand-in/account';
import { createLeaseTable } from '../stand-in/dynamodb';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

/** A group with leases, and a policy that passes over leased instances. */
export function leasedFleet(props: Partial<WorkLeasesProps> = {}, groupProps: Partial<AutoScalingGroupProps> = {}) {
  const fleet = stackWithGroup(groupProps);
  const { stack, autoScalingGroup } = fleet;
  const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup, ...props });
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.leased(leases)] });
  return { ...fleet, leases };
}

/** The same, synthesized, with the client in its user data. */
export function deployLeases(groupProps: Partial<AutoScalingGroupProps> = {}) {
  const deployment = Deployment.of(leasedFleet({ installClient: true }, groupProps).stack);
  const table = deployment.id('AWS::DynamoDB::Table');
  const userData: string = deployment.properties(deployment.id('AWS::EC2::LaunchTemplate')).LaunchTemplateData.UserData[
    'Fn::Base64'
  ];
  return {
    deployment,
    table,
    userData,
    createTable: (account: Account) => createLeaseTable(account, table, deployment.properties(table)),
  };
}
