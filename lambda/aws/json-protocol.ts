import type { Call, Service } from './light-client';

interface JsonService extends Omit<Service, 'readError'> {
  /** What comes before the operation in `X-Amz-Target`. */
  readonly target: string;
  readonly version: '1.0' | '1.1';
  readonly headers?: Readonly<Record<string, string>>;
}

/** Errors of the JSON protocols, REST included. */
export const readJsonError: Service['readError'] = (body, headers) => {
  // A proxy or load balancer answers in HTML; the status alone then decides on a retry.
  const { __type, code, message, Message } = /^\s*\{/.test(body) ? JSON.parse(body) : {} as Record<string, string>;
  const type: string | undefined = headers['x-amzn-errortype'] ?? code ?? __type;
  return { name: type?.split(':')[0].split('#').pop(), message: message ?? Message };
};

/** Makes calls for a service that speaks AWS JSON. Timestamps are seconds since the epoch, both ways. */
export function jsonProtocol({ target, version, headers, ...rest }: JsonService) {
  const service = { ...rest, readError: readJsonError };
  return <Output>(operation: string, input: object): Call<Output> => ({
    service,
    headers: {
      'content-type': `application/x-amz-json-${version}`,
      'x-amz-target': `${target}.${operation}`,
      ...headers,
    },
    body: JSON.stringify(input),
    read: JSON.parse as (body: string) => Output,
  });
}
