import { defaultEndpointResolver } from '@aws-sdk/client-auto-scaling/dist-es/endpoint/endpointResolver';
import type { Member } from '../../src/core/situation';
import type { Send } from '../aws/light-client';
import { itemsOf, queryProtocol, type XmlList } from '../aws/query-protocol';

export interface LiveGroup {
  readonly maxSize: number;
  readonly deletionProtected: boolean;
  readonly tags: ReadonlyMap<string, string>;
  /** Instances that scale in go back to the warm pool. */
  readonly reusesInstances: boolean;
  /** Empty unless asked for. */
  readonly members: Member[];
}

type MembersXml = XmlList<'member', Record<string, string>>;

interface GroupXml {
  AutoScalingGroupName: string;
  MaxSize: string;
  DeletionProtection?: string;
  Tags: XmlList<'member', { Key: string; Value: string }>;
  WarmPoolConfiguration?: { InstanceReusePolicy?: { ReuseOnScaleIn?: string } };
  Instances: MembersXml;
}

const ELEMENTS = ('AutoScalingGroups member AutoScalingGroupName MaxSize DeletionProtection Tags Key Value '
  + 'WarmPoolConfiguration InstanceReusePolicy ReuseOnScaleIn '
  + 'Instances InstanceId AvailabilityZone InstanceType LifecycleState HealthStatus ProtectedFromScaleIn WeightedCapacity').split(' ');

const autoScaling = queryProtocol({ signingName: 'autoscaling', version: '2011-01-01', resolveEndpoint: defaultEndpointResolver });

const membersOf = (list: MembersXml): Member[] => itemsOf(list, 'member').map((xml) => ({
  id: xml.InstanceId,
  zone: xml.AvailabilityZone,
  type: xml.InstanceType,
  state: xml.LifecycleState,
  healthy: xml.HealthStatus?.toLowerCase() === 'healthy',
  protectedFromScaleIn: xml.ProtectedFromScaleIn !== 'false',
  weight: Number(xml.WeightedCapacity) || undefined,
}));

export async function readGroup(send: Send, name: string, withMembers: boolean): Promise<LiveGroup> {
  const { AutoScalingGroups } = await send(autoScaling<{ AutoScalingGroups: XmlList<'member', GroupXml> }>('DescribeAutoScalingGroups', {
    'AutoScalingGroupNames.member.1': name,
    IncludeInstances: String(withMembers),
  }, ELEMENTS));
  const xml = itemsOf(AutoScalingGroups, 'member').find((group) => group.AutoScalingGroupName === name);
  if (!xml) throw new Error(`Auto Scaling has no group named "${name}"`);
  return {
    maxSize: parseInt(xml.MaxSize),
    deletionProtected: (xml.DeletionProtection || 'none') !== 'none',
    tags: new Map(itemsOf(xml.Tags, 'member').map(({ Key, Value }) => [Key, Value])),
    reusesInstances: xml.WarmPoolConfiguration?.InstanceReusePolicy?.ReuseOnScaleIn === 'true',
    members: membersOf(xml.Instances),
  };
}

/** An instance that drains on its way back to the warm pool is listed here and not in the group. */
export async function readWarmPool(send: Send, name: string): Promise<Member[]> {
  const members: Member[] = [];
  let NextToken: string | undefined;
  do {
    const page = await send(autoScaling<{ Instances: MembersXml; NextToken?: string }>('DescribeWarmPool', { AutoScalingGroupName: name, NextToken }));
    members.push(...membersOf(page.Instances));
    NextToken = page.NextToken || undefined;
  } while (NextToken);
  return members;
}
