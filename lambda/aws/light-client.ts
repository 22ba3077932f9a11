/**
 * AWS calls without the SDK's client class, whose loading alone takes longer than a whole answer may.
 * Endpoint rules, signing, retries and HTTP are the SDK's own; a test holds the result equal to the stock client's.
 */
import { HttpRequest, type HttpResponse } from '@smithy/core/protocols';
import { retryMiddleware, StandardRetryStrategy } from '@smithy/core/retry';
import { Hash } from '@smithy/core/serde';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { SignatureV4 } from '@smithy/signature-v4';
import type { AwsCredentialIdentityProvider } from '@smithy/types';

export interface AwsConfig {
  readonly region: string;
  readonly credentials: AwsCredentialIdentityProvider;
  /** In place of the service's own. */
  readonly endpoint?: string;
  readonly useFips?: boolean;
  readonly useDualStack?: boolean;
  /** Attempts at each call, the first included. Default: 3. */
  readonly maxAttempts?: number;
}

export interface Service {
  readonly signingName: string;
  /** The SDK client's `defaultEndpointResolver`. */
  resolveEndpoint(parameters: { Region: string; Endpoint?: string; UseFIPS: boolean; UseDualStack: boolean }): {
    url: URL;
  };
  /** The name and message in an error reply. */
  readError(body: string, headers: Readonly<Record<string, string>>): { name?: string; message?: string };
}

/** A request, and how to read its reply. */
export interface Call<Output> {
  readonly service: Service;
  /** Default: POST. */
  readonly method?: 'GET' | 'POST';
  readonly path?: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  read(body: string, headers: Readonly<Record<string, string>>): Output;
}

export type Send = <Output>(call: Call<Output>) => Promise<Output>;

const sha256 = Hash.bind(null, 'sha256');
const http = new NodeHttpHandler({ httpAgent: { maxSockets: 64 }, httpsAgent: { maxSockets: 64 } });

/** Calls that all end when `abortSignal` fires. */
export function lightClient(config: AwsConfig, abortSignal: AbortSignal): Send {
  const { region, credentials, endpoint, useFips = false, useDualStack = false, maxAttempts = 3 } = config;
  const endpointParameters = { Region: region, Endpoint: endpoint, UseFIPS: useFips, UseDualStack: useDualStack };
  const retryStrategy = new StandardRetryStrategy(maxAttempts);
  const retrying = retryMiddleware({ maxAttempts: async () => maxAttempts, retryStrategy: async () => retryStrategy });

  return async <Output>({ service, method = 'POST', path = '/', headers, body, read }: Call<Output>) => {
    const { url } = service.resolveEndpoint(endpointParameters);
    const signer = new SignatureV4({ service: service.signingName, region, credentials, sha256 });
    const request = new HttpRequest({
      method,
      protocol: url.protocol,
      hostname: url.hostname,
      port: url.port ? Number(url.port) : undefined,
      path: url.pathname.replace(/\/$/, '') + path,
      headers: { ...headers, host: url.host, 'content-length': String(Buffer.byteLength(body)) },
      body,
    });

    let result: Output;
    await retrying(async () => {
      const { response } = await http.handle(await signer.sign(request) as HttpRequest, { abortSignal });
      const text = await textOf(response);
      const $metadata = { httpStatusCode: response.statusCode };
      if (response.statusCode >= 300) {
        const { name = 'Unknown', message = `HTTP ${response.statusCode}` } = service.readError(text, response.headers);
        throw Object.assign(new Error(message), { name, $metadata, $response: response });
      }
      result = read(text, response.headers);
      return { response, output: { $metadata } };
    }, {})({ input: {}, request });
    return result!;
  };
}

async function textOf({ body }: HttpResponse): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}
