/** EC2's `DescribeInstances`. */
import { defaultEndpointResolver } from '@aws-sdk/client-ec2/dist-es/endpoint/endpointResolver';
import type { Tags } from '../../src/core/tags';
import type { Send } from './light-client';
import { itemsOf, queryProtocol, type XmlList } from './query-protocol';

export interface Instance {
  /** Milliseconds since the epoch. */
  readonly launchTime: number;
  /** `pending`, `running`, `stopped` and so on. */
  readonly state: string;
  /** The purchase option, such as `spot`. Absent for On-Demand. */
  readonly lifecycle?: string;
  /** The private IPv4 address, or the IPv6 address of an instance that has only that. */
  readonly privateAddress?: string;
  readonly privateDnsName?: string;
  readonly zone?: string;
  readonly tags: Tags;
}

interface InstanceXml {
  instanceId: string;
  launchTime: string;
  instanceState?: { name: string };
  instanceLifecycle?: string;
  privateIpAddress?: string;
  ipv6Address?: string;
  privateDnsName?: string;
  placement?: { availabilityZone?: string };
  tagSet: XmlList<'item', { key: string; value?: string }>;
}

interface Page {
  reservationSet: XmlList<'item', { instancesSet: XmlList<'item', InstanceXml> }>;
  nextToken?: string;
}

const ELEMENTS = [
  'requestId nextToken reservationSet instancesSet item instanceId launchTime instanceState name instanceLifecycle',
  'privateIpAddress ipv6Address privateDnsName placement availabilityZone tagSet key value',
].join(' ').split(' ');

/** EC2 takes no more values in a filter. */
export const MAX_IDS = 200;

const ec2 = queryProtocol({ signingName: 'ec2', version: '2016-11-15', resolveEndpoint: defaultEndpointResolver });

const instanceOf = (xml: InstanceXml): Instance => ({
  launchTime: Date.parse(xml.launchTime),
  state: xml.instanceState?.name ?? '',
  lifecycle: xml.instanceLifecycle || undefined,
  privateAddress: xml.privateIpAddress || xml.ipv6Address || undefined,
  privateDnsName: xml.privateDnsName || undefined,
  zone: xml.placement?.availabilityZone,
  tags: itemsOf(xml.tagSet, 'item').map(({ key, value = '' }) => ({ key, value })),
});

async function describe(send: Send, parameters: Record<string, string>): Promise<Map<string, Instance>> {
  const found = new Map<string, Instance>();
  let NextToken: string | undefined;
  do {
    const page = await send(ec2<Page>('DescribeInstances', { ...parameters, NextToken }, ELEMENTS));
    for (const { instancesSet } of itemsOf(page.reservationSet, 'item')) {
      for (const xml of itemsOf(instancesSet, 'item')) found.set(xml.instanceId, instanceOf(xml));
    }
    NextToken = page.nextToken || undefined;
  } while (NextToken);
  return found;
}

/** From 1 to `MAX_IDS` instances, by id. Those that EC2 does not know are left out. */
export async function describeInstances(send: Send, ids: readonly string[]): Promise<Map<string, Instance>> {
  const listAs = (name: string) => Object.fromEntries(ids.map((id, n) => [`${name}.${n + 1}`, id]));
  try {
    return await describe(send, listAs('InstanceId'));
  } catch (error) {
    if (!(error as Error).name.startsWith('InvalidInstanceID.')) throw error;
    if (ids.length === 1) return new Map();
    // One unknown id fails the whole request. A filter passes over it, but is several times slower.
    return describe(send, { 'Filter.1.Name': 'instance-id', ...listAs('Filter.1.Value'), MaxResults: '1000' });
  }
}

/** Undefined if EC2 does not know the instance: it is either very new or long gone. */
export async function describeInstance(send: Send, id: string): Promise<Instance | undefined> {
  return (await describeInstances(send, [id])).get(id);
}
