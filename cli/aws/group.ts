import { DescribeAutoScalingGroupsCommand, type AutoScalingGroup, type Instance } from '@aws-sdk/client-auto-scaling';
import { CliError, EXIT } from '../errors';
import { parseFunctionArn, placeOf, type FunctionArn } from './arn';
import { Session, type SessionOptions } from './session';

export interface Group {
  readonly name: string;
  readonly arn: string;
  readonly region: string;
  readonly account: string;
  readonly policies: readonly string[];
  /** The first function among the policies. */
  readonly policyFunction?: FunctionArn;
  readonly inService: readonly Instance[];
  /** Capacity in service above the desired capacity, in the group's units; negative if it is short. */
  readonly surplus: number;
  readonly described: AutoScalingGroup;
}

const SUGGESTIONS = 3;

export const weightOf = (instance: Instance) => Number(instance.WeightedCapacity) || 1;
export const capacityOf = (instances: readonly Instance[]) => instances.reduce((sum, instance) => sum + weightOf(instance), 0);

/** `nameOrArn` is what the user typed. An ARN brings its own region. */
export async function openGroup(nameOrArn: string, options: SessionOptions): Promise<{ session: Session; group: Group }> {
  const [, region, account, name = nameOrArn] = /^arn:[^:]+:autoscaling:([^:]+):([^:]+):autoScalingGroup:[^:]+:autoScalingGroupName\/(.+)$/s.exec(nameOrArn) ?? [];
  // AWS reads an empty name as "every group".
  if (name.trim() === '') throw new CliError('The name of the group is empty', 'Give its name or ARN');
  if (region && options.region && region !== options.region) {
    throw new CliError(`The group's ARN is in ${region}, and --region is ${options.region}`, 'Leave --region out');
  }

  const session = await Session.open({ profile: options.profile, region: region ?? options.region });
  const { AutoScalingGroups: groups } = await session.autoScaling.send(new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [name] }));
  // The SDK takes any page that comes with a 200, such as a proxy's sign-in form, for an empty reply.
  if (!groups) throw new CliError('The reply did not come from Auto Scaling', 'Check the network and AWS_ENDPOINT_URL', EXIT.unreadable);
  const [described] = groups;
  if (!described) throw new CliError(`There is no Auto Scaling group "${name}" in ${session.region}`, await suggest(name, session));

  const arn = described.AutoScalingGroupARN!;
  const found = placeOf(arn).account;
  if (account && account !== found) {
    throw new CliError(`The group's ARN is in account ${account}, and the credentials are for ${found}`, 'Choose another --profile', EXIT.unreadable);
  }
  const policies = described.TerminationPolicies ?? [];
  const inService = (described.Instances ?? []).filter(({ LifecycleState }) => LifecycleState === 'InService');
  const policyFunction = policies.map(parseFunctionArn).find(Boolean);
  const surplus = capacityOf(inService) - described.DesiredCapacity!;
  return { session, group: { name, arn, region: session.region, account: found, policies, policyFunction, inService, surplus, described } };
}

/** CloudFormation adds the stack's name and a suffix to a group's, so people tend to know only a part of it. */
async function suggest(name: string, { autoScaling }: Session): Promise<string> {
  const page = await autoScaling.send(new DescribeAutoScalingGroupsCommand({ IncludeInstances: false, MaxRecords: 100 })).catch(() => undefined);
  const similar = (page?.AutoScalingGroups ?? []).map((group) => group.AutoScalingGroupName!)
    .filter((other) => other.toLowerCase().includes(name.trim().toLowerCase())).slice(0, SUGGESTIONS);
  return similar.length > 0 ? `Did you mean ${similar.map((other) => `"${other}"`).join(' or ')}?` : 'Check the name, --region and --profile';
}

/** The first line of a report. */
export function describeGroup({ name, account, region, inService, described: { DesiredCapacity, MinSize, MaxSize } }: Group): string {
  return `${name} (${account}, ${region}): capacity ${capacityOf(inService)} in service, desired ${DesiredCapacity}, min ${MinSize}, max ${MaxSize}`;
}
