import { describeInstance } from '../aws/ec2';
import type { Connection, StepContext } from './step';

/** Where the instance is. A terminated one may have none of these. It throws if EC2 cannot be read. */
export async function addressesOf({ instance, action, send }: StepContext & Connection) {
  const { privateAddress, privateDnsName, zone } = instance ?? await describeInstance(send, action.instanceId) ?? {};
  return { privateAddress, privateDnsName, zone };
}
