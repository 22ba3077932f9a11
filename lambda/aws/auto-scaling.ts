/** Every call that the handlers make to Auto Scaling. The whole account shares one rate limit for them. */
import { defaultEndpointResolver } from '@aws-sdk/client-auto-scaling/dist-es/endpoint/endpointResolver';
import type { HookResult } from '../../src/core/hook-settings';
import type { Member } from '../../src/core/situation';
import type { Send } from './light-client';
import { itemsOf, queryProtocol, type XmlList } from './query-protocol';

export interface LiveGroup {
  readonly name: string;
  readonly desiredCapacity: number;
  readonly maxSize: number;
  /** `none`, `prevent-force-deletion` or `prevent-all-deletion`. */
  readonly deletionProtection: string;
  readonly terminationPolicies: string[];
  readonly tags: ReadonlyMap<string, string>;
  /** How many instances the warm pool holds. Absent if the group has none. */
  readonly warmPoolSize?: number;
  /** Instances that scale in go back to the warm pool. */
  readonly reusesInstances: boolean;
  /** Empty unless asked for. Those in the warm pool, or on their way to it, are not among them. */
  readonly members: Member[];
}

/** One group by name, or all that have one of the given values for each of the given tags. */
export type GroupSelector = { readonly name: string } | { readonly tags: Readonly<Record<string, readonly string[]>> };

export interface Activity {
  /** Such as `MidLifecycleAction` or `Successful`. */
  readonly status: string;
  /** Milliseconds since the epoch. */
  readonly startedAt: number;
  readonly instanceId?: string;
  readonly isLaunch: boolean;
  readonly isFinished: boolean;
}

/** A lifecycle action. Without a token, it is whichever action of the hook holds the instance now. */
export interface ActionName {
  readonly groupName: string;
  readonly hookName: string;
  readonly instanceId: string;
  readonly token?: string;
}

type Parameters = Record<string, string | undefined>;
type Fields = Record<string, string>;

interface GroupXml {
  AutoScalingGroupName: string;
  DesiredCapacity: string;
  MaxSize: string;
  DeletionProtection?: string;
  TerminationPolicies: XmlList<'member', string>;
  Tags: XmlList<'member', { Key: string; Value: string }>;
  WarmPoolConfiguration?: { InstanceReusePolicy?: { ReuseOnScaleIn?: string } };
  WarmPoolSize?: string;
  Instances: XmlList<'member', Fields>;
}

/** A reply can list 30,000 members, so only these are parsed. */
const GROUP_ELEMENTS = [
  'AutoScalingGroups NextToken member AutoScalingGroupName DesiredCapacity MaxSize DeletionProtection Tags Key Value',
  'WarmPoolConfiguration InstanceReusePolicy ReuseOnScaleIn WarmPoolSize TerminationPolicies Instances',
  'InstanceId AvailabilityZone InstanceType LifecycleState HealthStatus ProtectedFromScaleIn WeightedCapacity',
].join(' ').split(' ');

/** The most that `describeMembers` takes. */
export const MEMBERS_PER_REQUEST = 50;

const autoScaling = queryProtocol({
  signingName: 'autoscaling',
  version: '2011-01-01',
  resolveEndpoint: defaultEndpointResolver,
});

const listParameter = (name: string, values: readonly string[]): Array<[string, string]> =>
  values.map((value, n) => [`${name}.member.${n + 1}`, value]);

/** Reads every page of an operation, and gives the items of the reply's list `listName`. */
async function readAll<Item>(
  send: Send,
  operation: string,
  listName: string,
  parameters: Parameters,
  elements?: string[],
): Promise<Item[]> {
  const pages: Item[][] = [];
  let NextToken: string | undefined;
  do {
    const page = await send(autoScaling<Record<string, unknown>>(operation, { ...parameters, NextToken }, elements));
    pages.push(itemsOf(page[listName] as XmlList<'member', Item>, 'member'));
    NextToken = page.NextToken as string | undefined;
  } while (NextToken);
  return pages.flat();
}

const memberOf = (xml: Fields): Member => ({
  id: xml.InstanceId,
  zone: xml.AvailabilityZone,
  type: xml.InstanceType,
  state: xml.LifecycleState,
  healthy: xml.HealthStatus?.toLowerCase() === 'healthy',
  protectedFromScaleIn: xml.ProtectedFromScaleIn !== 'false',
  weight: Number(xml.WeightedCapacity) || undefined,
});

const groupOf = (xml: GroupXml): LiveGroup => ({
  name: xml.AutoScalingGroupName,
  desiredCapacity: parseInt(xml.DesiredCapacity),
  maxSize: parseInt(xml.MaxSize),
  deletionProtection: xml.DeletionProtection || 'none',
  terminationPolicies: itemsOf(xml.TerminationPolicies, 'member'),
  tags: new Map(itemsOf(xml.Tags, 'member').map(({ Key, Value }) => [Key, Value])),
  warmPoolSize: Number(xml.WarmPoolSize) || (xml.WarmPoolConfiguration === undefined ? undefined : 0),
  reusesInstances: xml.WarmPoolConfiguration?.InstanceReusePolicy?.ReuseOnScaleIn === 'true',
  members: itemsOf(xml.Instances, 'member').map(memberOf),
});

function selecting(which: GroupSelector): Array<[string, string]> {
  if ('name' in which) return listParameter('AutoScalingGroupNames', [which.name]);
  return Object.entries(which.tags).flatMap(([key, values], n): Array<[string, string]> => [
    [`Filters.member.${n + 1}.Name`, `tag:${key}`],
    ...listParameter(`Filters.member.${n + 1}.Values`, values),
  ]);
}

export async function describeGroups(send: Send, which: GroupSelector, withMembers: boolean): Promise<LiveGroup[]> {
  const parameters = { ...Object.fromEntries(selecting(which)), IncludeInstances: String(withMembers) };
  const found = readAll<GroupXml>(send, 'DescribeAutoScalingGroups', 'AutoScalingGroups', parameters, GROUP_ELEMENTS);
  return (await found).map(groupOf);
}

/** Throws if there is no such group. */
export async function describeGroup(send: Send, name: string, withMembers: boolean): Promise<LiveGroup> {
  const group = (await describeGroups(send, { name }, withMembers)).find((found) => found.name === name);
  if (!group) throw new Error(`Auto Scaling has no group named "${name}"`);
  return group;
}

export async function setTerminationPolicies(send: Send, groupName: string, policies: string[]): Promise<void> {
  const list = Object.fromEntries(listParameter('TerminationPolicies', policies));
  await send(autoScaling('UpdateAutoScalingGroup', { AutoScalingGroupName: groupName, ...list }));
}

/** The instances in a warm pool, and those on their way into it, whether they are launching or draining. */
export async function describeWarmPool(send: Send, groupName: string): Promise<Member[]> {
  return (await readAll<Fields>(send, 'DescribeWarmPool', 'Instances', { AutoScalingGroupName: groupName }))
    .map(memberOf);
}

/** Takes from 1 to `MEMBERS_PER_REQUEST` ids. Instances that are in no group are left out. */
export async function describeMembers(
  send: Send,
  ids: readonly string[],
): Promise<Array<Member & { readonly groupName: string }>> {
  const parameters = Object.fromEntries(listParameter('InstanceIds', ids));
  return (await readAll<Fields>(send, 'DescribeAutoScalingInstances', 'AutoScalingInstances', parameters))
    .map((xml) => ({ ...memberOf(xml), groupName: xml.AutoScalingGroupName }));
}

export async function describeHookNames(send: Send, groupName: string): Promise<string[]> {
  return (await readAll<Fields>(send, 'DescribeLifecycleHooks', 'LifecycleHooks', { AutoScalingGroupName: groupName }))
    .map(({ LifecycleHookName }) => LifecycleHookName);
}

/** One page of a group's activities. AWS documents that those under way come first. */
export async function describeActivities(
  send: Send,
  groupName: string,
  pageToken?: string,
): Promise<{ activities: Activity[]; nextPage?: string }> {
  const page = await send(autoScaling<{ Activities: XmlList<'member', Fields>; NextToken?: string }>(
    'DescribeScalingActivities',
    { AutoScalingGroupName: groupName, MaxRecords: '100', NextToken: pageToken },
  ));
  const activities = itemsOf(page.Activities, 'member').map(({ StatusCode, StartTime, Description }) => ({
    status: StatusCode,
    startedAt: Date.parse(StartTime),
    // Only its text names an activity's instance.
    instanceId: Description?.match(/\bi-\w+/)?.[0],
    isLaunch: /^Launching/.test(Description ?? ''),
    isFinished: ['Successful', 'Failed', 'Cancelled'].includes(StatusCode),
  }));
  return { activities, nextPage: page.NextToken || undefined };
}

/** False if Auto Scaling knows of no such action. */
export function recordHeartbeat(send: Send, action: ActionName): Promise<boolean> {
  return send(autoScaling('RecordLifecycleActionHeartbeat', identify(action))).then(() => true, falseIfAbsent);
}

/** False if Auto Scaling knows of no such action. */
export function completeAction(send: Send, action: ActionName, result: HookResult): Promise<boolean> {
  const parameters = { ...identify(action), LifecycleActionResult: result };
  return send(autoScaling('CompleteLifecycleAction', parameters)).then(() => true, falseIfAbsent);
}

function identify({ groupName, hookName, instanceId, token }: ActionName): Parameters {
  const which = token ? { LifecycleActionToken: token } : { InstanceId: instanceId };
  return { AutoScalingGroupName: groupName, LifecycleHookName: hookName, ...which };
}

/** For `catch`. Auto Scaling has no error code of its own for an action or a group that is not there. */
export function falseIfAbsent(error: Error): false {
  const isAbsent = /^No active Lifecycle Action found|\bnot found\b/i.test(error.message);
  if (error.name === 'ValidationError' && isAbsent) return false;
  throw error;
}
