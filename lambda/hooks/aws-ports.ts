/** The engine's ports, on AWS. */
import { DescribeInstancesCommand, EC2Client } from '@aws-sdk/client-ec2';
import { runStep } from '../steps';
import { spotNoteName } from './claims';
import { CLIENT_CONFIG } from './clients';
import { executionsOf } from './executions';
import { complete, heartbeat, lifecycleState } from './lifecycle';
import { note, record } from './log';
import type { Ports } from './ports';

const ec2 = new EC2Client(CLIENT_CONFIG);

export function awsPorts(stateMachineArn: string): Ports {
  return {
    now: () => Date.now(),
    heartbeat,
    complete,
    lifecycleState,
    instance: async ({ instanceId }) => {
      // A filter, because asking for an id that EC2 does not know is an error.
      const { Reservations } = await ec2.send(new DescribeInstancesCommand({ Filters: [{ Name: 'instance-id', Values: [instanceId] }] }));
      const instance = Reservations?.[0]?.Instances?.[0];
      return { state: instance?.State?.Name ?? 'unknown', spot: instance?.InstanceLifecycle === 'spot' };
    },
    reclaimAt: async ({ instanceId }) => (await executionsOf(stateMachineArn).find(spotNoteName(instanceId)))?.claim.reclaimAt,
    runStep,
    note,
    record,
  };
}
