/** Auto Scaling's describe calls for groups and their members. */
import { groupArn, type Account, type Group, type Instance } from './account';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, query } from './wire';

const isWarm = ({ lifecycleState }: Instance) => lifecycleState.startsWith('Warmed:');

const member = (instance: Instance) => ({
  InstanceId: instance.id,
  InstanceType: instance.type,
  AvailabilityZone: instance.zone,
  LifecycleState: instance.lifecycleState,
  HealthStatus: instance.healthy ? 'Healthy' : 'Unhealthy',
  LaunchTemplate: {
    LaunchTemplateId: 'lt-0123456789abcdef0',
    LaunchTemplateName: 'workers-LaunchTemplate',
    Version: '1',
  },
  ProtectedFromScaleIn: instance.protectedFromScaleIn,
  WeightedCapacity: instance.weight,
});

function describeGroup({ name, tags, fields }: Group, account: Account, includeInstances: boolean) {
  const members = account.members(name).filter((instance) => !isWarm(instance));
  return {
    AutoScalingGroupName: name,
    AutoScalingGroupARN: groupArn(name),
    MinSize: 0,
    MaxSize: Math.max(10, members.length),
    DesiredCapacity: members.length,
    AvailabilityZones: [...new Set(members.map(({ zone }) => zone))],
    TerminationPolicies: ['Default'],
    SuspendedProcesses: [],
    Instances: includeInstances ? members.map(member) : [],
    Tags: Object.entries(tags).map(([Key, Value]) => (
      { Key, Value, ResourceId: name, ResourceType: 'auto-scaling-group', PropagateAtLaunch: true }
    )),
    ...fields,
  };
}

function groupNamed(name: string, account: Account): Group {
  const group = account.groups.get(name);
  if (!group) throw new AwsError('ValidationError', `AutoScalingGroup name not found - ${name}`);
  return group;
}

export function limit(name: string, value: number, max: number): number {
  if (value > max) throw new AwsError('ValidationError', `${name} is ${value}, which exceeds the maximum of ${max}`);
  return value;
}

export const AUTO_SCALING = {
  service: 'autoscaling',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  // AWS publishes no figure; this one is a guess on the low side.
  rate: { burst: 100, perSecond: 10, shared: true },
};

export const autoScaling: Api = {
  ...AUTO_SCALING,
  operations: {
    DescribeAutoScalingGroups: (input, { account }) => {
      const { AutoScalingGroupNames, Filters = [], IncludeInstances, MaxRecords = 50, NextToken } = input;
      const groups = [...account.groups.values()]
        .filter(({ name }) => !AutoScalingGroupNames || AutoScalingGroupNames.includes(name))
        .filter(({ tags }) => Filters.every(({ Name, Values }: any) => Values.includes(tags[Name.split('tag:')[1]])));
      const { page, next } = pageOf(groups, NextToken, limit('MaxRecords', Number(MaxRecords), 100));
      const AutoScalingGroups = page.map((group) => describeGroup(group, account, IncludeInstances !== 'false'));
      return { AutoScalingGroups, NextToken: next };
    },

    DescribeAutoScalingInstances: ({ InstanceIds, MaxRecords = 50, NextToken }, { account }) => {
      limit('The number of instance ids', InstanceIds?.length ?? 0, 50);
      const ids: string[] = InstanceIds || [...account.instances.keys()];
      const found = ids.flatMap((id) => account.instances.get(id) ?? []).filter(({ group }) => group);
      const { page, next } = pageOf(found, NextToken, limit('MaxRecords', Number(MaxRecords), 50));
      const AutoScalingInstances = page.map((instance) => ({
        ...member(instance),
        AutoScalingGroupName: instance.group,
        HealthStatus: instance.healthy ? 'HEALTHY' : 'UNHEALTHY',
      }));
      return { AutoScalingInstances, NextToken: next };
    },

    UpdateAutoScalingGroup: ({ AutoScalingGroupName, ...fields }, { account }) =>
      void Object.assign(groupNamed(AutoScalingGroupName, account).fields, fields),

    DescribeWarmPool: ({ AutoScalingGroupName, MaxRecords = 50, NextToken }, { account }) => {
      const group = groupNamed(AutoScalingGroupName, account);
      const warm = account.members(group.name).filter(isWarm);
      const { page, next } = pageOf(warm, NextToken, limit('MaxRecords', Number(MaxRecords), 50));
      const { WarmPoolConfiguration } = group.fields;
      return { WarmPoolConfiguration, Instances: page.map(member), NextToken: next };
    },
  },
};
