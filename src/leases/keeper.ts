import { Duration } from 'aws-cdk-lib';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { BundledFunction, EVERYTHING } from '../private/bundled-function';
import { addTrigger } from '../private/trigger';

interface KeeperProps {
  readonly table: string;
  readonly tableArn: string;
  readonly keyPrefix: string;
  readonly logGroup?: ILogGroup;
}

/**
 * The function that lifts cordons.
 *
 * @internal
 */
export function createKeeper(scope: Construct, { table, tableArn, keyPrefix, logGroup }: KeeperProps): BundledFunction {
  const keeper = new BundledFunction(scope, 'Keeper', {
    entry: 'lease-keeper',
    description: 'Lifts the cordon of an instance that comes back into service',
    timeout: Duration.minutes(1),
    memorySize: 256,
    logGroup,
  });
  keeper.configure({ table, keyPrefix });
  keeper.allow(['dynamodb:GetItem', 'dynamodb:Scan', 'dynamodb:UpdateItem', 'dynamodb:DeleteItem'], { resources: [tableArn] });
  keeper.allow(['autoscaling:DescribeAutoScalingInstances'], EVERYTHING);

  // The rule cannot name the group, which waits for it. An instance that comes straight from EC2 has no cordon.
  addTrigger(keeper, 'Returns', {
    eventPattern: {
      source: ['aws.autoscaling'],
      'detail-type': ['EC2 Instance-launch Lifecycle Action', 'EC2 Instance Launch Successful'],
      detail: { Origin: ['WarmPool', 'AutoScalingGroup'] },
    },
  });
  addTrigger(keeper, 'Sweep', { scheduleExpression: 'rate(1 minute)' });
  return keeper;
}
