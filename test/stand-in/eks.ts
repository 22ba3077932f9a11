/** EKS's DescribeCluster. */
import type { Api } from './server';
import { AwsError, rest } from './wire';

/** By cluster name. The certificate is PEM. */
export const eksState = () => new Map<string, { endpoint: string; certificate: string }>();

export const eks: Api = {
  service: 'eks',
  protocol: rest({ DescribeCluster: 'GET /clusters/{name}' }),
  throttle: new AwsError('TooManyRequestsException', 'Too Many Requests', 429),
  operations: {
    DescribeCluster: ({ name }, { account }) => {
      const cluster = account.state(eksState).get(name);
      if (!cluster) throw new AwsError('ResourceNotFoundException', `No cluster found for name: ${name}.`, 404);
      const certificateAuthority = { data: Buffer.from(cluster.certificate).toString('base64') };
      return { cluster: { name, status: 'ACTIVE', endpoint: cluster.endpoint, certificateAuthority } };
    },
  },
};
