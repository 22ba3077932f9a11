/** Where an EKS cluster's API server is, and how the function proves to it who it is. */
import { defaultEndpointResolver as eksEndpoint } from '@aws-sdk/client-eks/dist-es/endpoint/endpointResolver';
import { defaultEndpointResolver as stsEndpoint } from '@aws-sdk/client-sts/dist-es/endpoint/endpointResolver';
import { Sha256 } from '@smithy/core/checksum';
import { buildQueryString, extendedEncodeURIComponent, HttpRequest } from '@smithy/core/protocols';
import { SignatureV4 } from '@smithy/signature-v4';
import { configFromEnvironment } from '../aws/environment';
import { readJsonError } from '../aws/json-protocol';
import type { Send } from '../aws/light-client';
import type { Connection, StepContext } from '../steps/step';
import { KubernetesApi, type ApiServer } from './api';

const eks = { signingName: 'eks', resolveEndpoint: eksEndpoint, readError: readJsonError };

/** Many open drains share a few execution environments, so even a short memory spares EKS most calls. */
const REMEMBER_MS = 60_000;
let remembered: { cluster: string; server: ApiServer; at: number } | undefined;

async function describeCluster(send: Send, name: string): Promise<ApiServer> {
  const { cluster: { endpoint, certificateAuthority, status } } = await send({
    service: eks,
    method: 'GET',
    path: `/clusters/${extendedEncodeURIComponent(name)}`,
    headers: {},
    body: '',
    read: (body) => JSON.parse(body),
  });
  if (!endpoint || !certificateAuthority?.data) throw new Error(`The cluster ${name} is ${status}, and has no endpoint`);
  return { endpoint, caCertificate: Buffer.from(certificateAuthority.data, 'base64').toString() };
}

/** A signed request to STS, which the cluster sends to learn our role. The function itself never calls STS. */
export async function bearerToken(cluster: string, signingDate = new Date(), stsUrl?: string): Promise<string> {
  const { region, credentials } = configFromEnvironment();
  // EKS accepts only STS's own host, so the function's endpoint settings do not apply.
  const { host, origin } = stsEndpoint({ Region: region, Endpoint: stsUrl, UseFIPS: false, UseDualStack: false }).url;
  const request = new HttpRequest({
    method: 'GET',
    hostname: host,
    query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
    headers: { host, 'x-k8s-aws-id': cluster },
  });
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 });
  const { query = {} } = await signer.presign(request, { expiresIn: 60, signingDate });
  return `k8s-aws-v1.${Buffer.from(`${origin}/?${buildQueryString(query)}`).toString('base64url')}`;
}

/** The cluster's API, for one call of a step. Gives nothing if EKS has no such cluster. */
export async function connect(cluster: string, context: StepContext & Connection): Promise<KubernetesApi | undefined> {
  const { send, abortSignal, now } = context;
  if (remembered?.cluster !== cluster || Math.abs(now - remembered.at) >= REMEMBER_MS) {
    try {
      remembered = { cluster, server: await describeCluster(send, cluster), at: now };
    } catch (error) {
      if ((error as Error).name === 'ResourceNotFoundException') return undefined;
      throw error;
    }
  }
  return new KubernetesApi(remembered.server, await bearerToken(cluster), abortSignal);
}
