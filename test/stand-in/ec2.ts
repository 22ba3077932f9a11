import { ACCOUNT } from '../support/loopback';
import type { Account, Instance } from './account';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, ec2Query, RawXml, toXml } from './wire';

const attachment = { attachTime: '2027-01-01T00:00:00.000Z', status: 'attached', deleteOnTermination: true };
const groupSet = [{ groupId: 'sg-0123456789abcdef0', groupName: 'workers-InstanceSecurityGroup-1A2B3C4D5E6F' }];
const network = { subnetId: 'subnet-0123456789abcdef0', vpcId: 'vpc-0123456789abcdef0' };
const privateDnsName = 'ip-10-0-0-1.ec2.internal';

/** The fields that nothing reads, so that a reply weighs what AWS's does: over 3 KB an instance before its tags. */
const BULK = toXml(
  {
    imageId: 'ami-0123456789abcdef0',
    dnsName: '',
    reason: '',
    amiLaunchIndex: 0,
    productCodes: '',
    monitoring: { state: 'disabled' },
    ...network,
    sourceDestCheck: true,
    groupSet,
    architecture: 'arm64',
    rootDeviceType: 'ebs',
    rootDeviceName: '/dev/xvda',
    blockDeviceMapping: [{ deviceName: '/dev/xvda', ebs: { volumeId: 'vol-0123456789abcdef0', ...attachment } }],
    virtualizationType: 'hvm',
    clientToken: '6f1c2b0e-0000-4000-8000-000000000000',
    hypervisor: 'xen',
    networkInterfaceSet: [
      {
        networkInterfaceId: 'eni-0123456789abcdef0',
        ...network,
        description: '',
        ownerId: ACCOUNT,
        status: 'in-use',
        macAddress: '02:00:00:00:00:01',
        privateIpAddress: '10.0.0.1',
        privateDnsName,
        sourceDestCheck: true,
        groupSet,
        attachment: {
          attachmentId: 'eni-attach-0123456789abcdef0',
          deviceIndex: 0,
          ...attachment,
          networkCardIndex: 0,
        },
        privateIpAddressesSet: [{ privateIpAddress: '10.0.0.1', privateDnsName, primary: true }],
        ipv6AddressesSet: '',
        interfaceType: 'interface',
      },
    ],
    iamInstanceProfile: {
      arn: `arn:aws:iam::${ACCOUNT}:instance-profile/workers-InstanceProfile-1A2B3C4D5E6F`,
      id: 'AIPA0123456789ABCDEFG',
    },
    ebsOptimized: false,
    enaSupport: true,
    cpuOptions: { coreCount: 2, threadsPerCore: 1 },
    capacityReservationSpecification: { capacityReservationPreference: 'open' },
    hibernationOptions: { configured: false },
    enclaveOptions: { enabled: false },
    metadataOptions: {
      state: 'applied',
      httpTokens: 'required',
      httpPutResponseHopLimit: 2,
      httpEndpoint: 'enabled',
      instanceMetadataTags: 'disabled',
    },
    maintenanceOptions: { autoRecovery: 'default' },
    bootMode: 'uefi',
    currentInstanceBootMode: 'uefi',
    platformDetails: 'Linux/UNIX',
    usageOperation: 'RunInstances',
    usageOperationUpdateTime: '2027-01-01T00:00:00.000Z',
    privateDnsNameOptions: {
      hostnameType: 'ip-name',
      enableResourceNameDnsARecord: false,
      enableResourceNameDnsAAAARecord: false,
    },
  },
  'item',
);

const STATE_CODES: Record<string, number> = {
  pending: 0,
  running: 16,
  'shutting-down': 32,
  terminated: 48,
  stopping: 64,
  stopped: 80,
};

export const privateDnsNameOf = (instance: Instance & { privateDnsName?: string }) =>
  instance.privateDnsName ?? `ip-${instance.privateAddress.replace(/\./g, '-')}.ec2.internal`;

function reservation(instance: Instance, account: Account) {
  const fields = toXml({
    instanceId: instance.id,
    instanceState: { code: STATE_CODES[instance.state], name: instance.state },
    instanceType: instance.type,
    launchTime: new Date(instance.launchTime),
    placement: { availabilityZone: instance.zone, groupName: '', tenancy: 'default' },
    privateIpAddress: instance.privateAddress,
    privateDnsName: privateDnsNameOf(instance),
    instanceLifecycle: instance.market === 'spot' ? 'spot' : undefined,
    tagSet: Object.entries(account.tagsOf(instance)).map(([key, value]) => ({ key, value })),
  }, 'item');
  return {
    reservationId: `r-${instance.id.slice(2)}`,
    ownerId: ACCOUNT,
    groupSet: '',
    instancesSet: [new RawXml(account.state(ec2State).lean ? fields : fields + BULK)],
  };
}

function matcher(
  { Name, Value = [] }: { Name: string; Value?: string[] },
  account: Account,
): (instance: Instance) => boolean {
  const field = Name.startsWith('tag:')
    ? (instance: Instance) => account.tagsOf(instance)[Name.slice(4)]
    : {
        'instance-id': (instance: Instance) => instance.id,
        'instance-state-name': (instance: Instance) => instance.state,
      }[Name];
  if (!field) throw new AwsError('InvalidParameterValue', `The filter '${Name}' is invalid`);
  const pattern = new RegExp(
    `^(${Value.map((value) =>
      value
        .replace(/[.+^${}()|[\]\\]/g, '\\$&')
        .replace(/\*/g, '.*')
        .replace(/\?/g, '.')).join('|')})$`,
  );
  return (instance) => field(instance) !== undefined && pattern.test(field(instance));
}

export const ec2: Api = {
  service: 'ec2',
  protocol: ec2Query,
  throttle: new AwsError('RequestLimitExceeded', 'Request limit exceeded.', 503),
  rate: { burst: 100, perSecond: 20 },
  delay: ({ input: { InstanceId = [], Filter = [] } }, { account }) => {
    const filtered = Filter.flatMap((filter: any) => filter.Value ?? []).length;
    return Math.floor(account.state(ec2State).msPerId * (InstanceId.length + (filtered > 1 ? 4 * filtered : 0)));
  },
  operations: {
    DescribeInstances: ({ InstanceId, Filter = [], MaxResults, NextToken }, { account }) => {
      if (Filter.flatMap((filter: any) => filter.Value ?? []).length > 200) {
        throw new AwsError('FilterLimitExceeded', 'The maximum number of filter values specified on a single call is 200');
      }
      if (InstanceId && MaxResults) throw new AwsError('InvalidParameterCombination', 'The parameter instancesSet cannot be used with the parameter maxResults');
      if (MaxResults < 5 || MaxResults > 1000) throw new AwsError('InvalidParameterValue', `Value ( ${MaxResults} ) for parameter maxResults is invalid.`);
      const unknown = InstanceId?.find((id: string) => !account.instances.has(id));
      if (unknown) throw new AwsError('InvalidInstanceID.NotFound', `The instance ID '${unknown}' does not exist`);

      const byId = Filter.find(({ Name, Value }: any) => Name === 'instance-id' && !/[*?]/.test(String(Value)));
      const ids: string[] = [...new Set<string>(InstanceId ?? byId?.Value ?? account.instances.keys())];
      const tests = Filter.filter((filter: any) => InstanceId || filter !== byId).map((filter: any) =>
        matcher(filter, account));
      const found = ids
        .flatMap((id) => account.instances.get(id) ?? [])
        .filter((instance) => tests.every((test: any) => test(instance)));
      const { page, next } = pageOf(
        found,
        NextToken,
        Math.min(Number(MaxResults ?? 1000), account.state(ec2State).pageSize),
      );
      return { reservationSet: page.map((instance) => reservation(instance, account)), nextToken: next };
    },
  },
};

export const ec2State = () => ({
  /** EC2 may end a page early. */
  pageSize: 1000,
  /** A request takes this much longer for each id, and four times as much for each value of a filter. */
  msPerId: 0.5,
  /** Leaves out the fields that nothing reads, for tests on a virtual clock. */
  lean: false,
});
