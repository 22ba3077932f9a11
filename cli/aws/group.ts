import {
  DescribeAutoScalingGroupsCommand,
  DescribeAutoScalingInstancesCommand,
  type AutoScalingGroup,
  type Instance,
} from '@aws-sdk/client-auto-scaling';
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
  /** The capacity in service that Auto Scaling has to terminate, in the group's units. */
  readonly surplus: number;
  readonly described: AutoScalingGroup;
}

export interface Target {
  readonly session: Session;
  readonly group: Group;
  /** Present if the user named an instance. */
  readonly instanceId?: string;
}

const GROUP_ARN = /^arn:[^:]+:autoscaling:([^:]+):([^:]+):autoScalingGroup:[^:]+:autoScalingGroupName\/(.+)$/s;
const INSTANCE_ID = /^i-[0-9a-f]{8,17}$/;
const SUGGESTIONS = 3;

export const weightOf = (instance: Instance) => Number(instance.WeightedCapacity) || 1;
export const capacityOf = (instances: readonly Instance[]) => instances.reduce((sum, one) => sum + weightOf(one), 0);

/** `typed` is a group's name, its ARN, which brings its own region, or the id of one of its instances. */
export async function openTarget(typed: string, options: SessionOptions): Promise<Target> {
  const [, region, account, given = typed] = GROUP_ARN.exec(typed) ?? [];
  // AWS reads an empty name as "every group".
  if (given.trim() === '') throw new CliError('The name of the group is empty', 'Give its name or ARN');
  if (region && options.region && region !== options.region) {
    throw new CliError(`The group's ARN is in ${region}, and --region is ${options.region}`, 'Leave --region out');
  }

  const session = await Session.open({ profile: options.profile, region: region ?? options.region });
  const id = typed.trim().toLowerCase();
  const ofInstance = INSTANCE_ID.test(id) ? await groupNameOf(id, session) : undefined;
  const described = await describe(ofInstance ?? given, session);
  if (!described && INSTANCE_ID.test(id)) {
    throw new CliError(
      `${id} is in no Auto Scaling group in ${session.region}`,
      'If it has not been terminated, check --region and --profile',
    );
  }
  if (!described) {
    throw new CliError(`There is no Auto Scaling group "${given}" in ${session.region}`, await suggest(given, session));
  }

  const group = groupOf(described, session.region);
  if (account && account !== group.account) {
    const cause = `The group's ARN is in account ${account}, and the credentials are for ${group.account}`;
    throw new CliError(cause, 'Choose another --profile', EXIT.unreadable);
  }
  return { session, group, instanceId: ofInstance && id };
}

async function groupNameOf(id: string, { autoScaling }: Session): Promise<string | undefined> {
  const reply = await autoScaling.send(new DescribeAutoScalingInstancesCommand({ InstanceIds: [id] }));
  return reply.AutoScalingInstances?.[0]?.AutoScalingGroupName;
}

async function describe(name: string, { autoScaling }: Session): Promise<AutoScalingGroup | undefined> {
  const reply = await autoScaling.send(new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [name] }));
  if (reply.AutoScalingGroups) return reply.AutoScalingGroups[0];
  // The SDK takes any page that comes with a 200, such as a proxy's sign-in form, for an empty reply.
  const fix = 'Check the network and AWS_ENDPOINT_URL';
  throw new CliError('The reply did not come from Auto Scaling', fix, EXIT.unreadable);
}

function groupOf(described: AutoScalingGroup, region: string): Group {
  const arn = described.AutoScalingGroupARN!;
  const policies = described.TerminationPolicies ?? [];
  const inService = (described.Instances ?? []).filter(({ LifecycleState }) => LifecycleState === 'InService');
  const above = capacityOf(inService) - described.DesiredCapacity!;
  return {
    name: described.AutoScalingGroupName!,
    arn,
    region,
    account: placeOf(arn).account,
    policies,
    policyFunction: policies.map(parseFunctionArn).find(Boolean),
    inService,
    // A weighted group stays above its desired capacity by less than any one instance weighs.
    surplus: inService.some((instance) => weightOf(instance) <= above) ? above : 0,
    described,
  };
}

/** CloudFormation adds the stack's name and a suffix to a group's, so people tend to know only a part of it. */
async function suggest(name: string, { autoScaling }: Session): Promise<string> {
  const command = new DescribeAutoScalingGroupsCommand({ IncludeInstances: false, MaxRecords: 100 });
  const page = await autoScaling.send(command).catch(() => undefined);
  const similar = (page?.AutoScalingGroups ?? []).map((group) => group.AutoScalingGroupName!)
    .filter((other) => other.toLowerCase().includes(name.trim().toLowerCase())).slice(0, SUGGESTIONS);
  if (similar.length === 0) return 'Check the name, --region and --profile';
  return `Did you mean ${similar.map((other) => `"${other}"`).join(' or ')}?`;
}

export function describeGroup({ name, account, region, inService, described }: Group): string {
  const { DesiredCapacity, MinSize, MaxSize } = described;
  return `${name} (${account}, ${region}): capacity ${capacityOf(inService)} in service, desired ${DesiredCapacity}, min ${MinSize}, max ${MaxSize}`;
}
