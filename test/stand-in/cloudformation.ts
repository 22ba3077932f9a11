import type { Api } from './server';
import { AwsError, query } from './wire';

interface StackState {
  status: string;
  /** By logical id. */
  resources: Record<string, { physicalId: string; status: string }>;
}

/** By stack id. */
export const stacksState = () => new Map<string, StackState>();

function stackOf(stacks: Map<string, StackState>, id: string): StackState {
  if (!stacks.has(id)) throw new AwsError('ValidationError', `Stack with id ${id} does not exist`);
  return stacks.get(id)!;
}

export const cloudFormation: Api = {
  service: 'cloudformation',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  rate: { burst: 10, perSecond: 10 },
  operations: {
    DescribeStacks: ({ StackName }, { account }) => (
      { Stacks: [{ StackId: StackName, StackStatus: stackOf(account.state(stacksState), StackName).status }] }
    ),
    DescribeStackResource: ({ StackName, LogicalResourceId }, { account }) => {
      const resource = stackOf(account.state(stacksState), StackName).resources[LogicalResourceId];
      if (!resource) throw new AwsError('ValidationError', `Resource ${LogicalResourceId} does not exist for stack ${StackName}`);
      return {
        StackResourceDetail: {
          LogicalResourceId,
          PhysicalResourceId: resource.physicalId,
          ResourceStatus: resource.status,
        },
      };
    },
  },
};
