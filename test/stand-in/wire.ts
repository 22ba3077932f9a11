/**
 * The wire protocols of the stand-in: how a request becomes an operation and an input, and an output or error a reply.
 */
import type { IncomingMessage } from 'node:http';

export class AwsError extends Error {
  constructor(public readonly code: string, message: string, public readonly status = 400) {
    super(message);
  }
}

export interface Reply {
  status?: number;
  headers: Record<string, string>;
  body: string;
}

export interface Protocol {
  decode(request: IncomingMessage, body: string): { operation: string; input: any };
  encode(operation: string, output: any): Reply;
  encodeError(error: AwsError): Reply;
}

/** XML that is already text, for replies too large to build anew each time. */
export class RawXml {
  constructor(public readonly text: string) {}
}

const escape = (text: string) =>
  text.replace(/[&<>"]/g, (c) => ({ '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' })[c]!);

export function toXml(value: any, item: string): string {
  if (value instanceof RawXml) return value.text;
  if (Array.isArray(value)) return value.map((entry) => `<${item}>${toXml(entry, item)}</${item}>`).join('');
  if (typeof value?.toISOString === 'function') return value.toISOString();
  if (typeof value !== 'object') return escape(String(value));
  return Object.entries(value)
    .map(([name, field]) => (field === undefined ? '' : `<${name}>${toXml(field, item)}</${name}>`))
    .join('');
}

/** `Filter.1.Value.2=x` and `Names.member.1=x` become arrays. Every value stays text. */
function decodeForm(_request: IncomingMessage, body: string) {
  const input: any = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const keys = name
      .split('.')
      .filter((key) => key !== 'member')
      .map((key) => (/^\d+$/.test(key) ? Number(key) - 1 : key));
    keys.reduce(
      (at, key, n) => (at[key] ??= n === keys.length - 1 ? value : typeof keys[n + 1] === 'number' ? [] : {}),
      input,
    );
  }
  const { Action, Version: _, ...rest } = input;
  return { operation: Action, input: rest };
}

const xml = (body: string, status?: number): Reply => ({ status, headers: { 'content-type': 'text/xml' }, body });
const errorXml = ({ code, message }: AwsError) => toXml({ Error: { Code: code, Message: message } }, '');

export const query: Protocol = {
  decode: decodeForm,
  encode: (operation, output) =>
    xml(toXml({ [`${operation}Response`]: { [`${operation}Result`]: output ?? {} } }, 'member')),
  encodeError: (error) =>
    xml(`<ErrorResponse>${errorXml(error)}<RequestId>0</RequestId></ErrorResponse>`, error.status),
};

export const ec2Query: Protocol = {
  decode: decodeForm,
  encode: (operation, output) => xml(toXml({ [`${operation}Response`]: { requestId: '0', ...output } }, 'item')),
  encodeError: (error) => xml(`<Response><Errors>${errorXml(error)}</Errors><RequestID>0</RequestID></Response>`, error.status),
};

/** Timestamps are seconds since the epoch, both ways. */
export const json: Protocol = {
  decode: (request, body) => ({
    operation: String(request.headers['x-amz-target']).split('.').pop()!,
    input: JSON.parse(body),
  }),
  encode: (_operation, output) => ({
    headers: { 'content-type': 'application/x-amz-json-1.0' },
    body: JSON.stringify(output ?? {}),
  }),
  encodeError: ({ code, message, status }) => ({
    status,
    headers: { 'content-type': 'application/x-amz-json-1.0' },
    body: JSON.stringify({ __type: code, message }),
  }),
};

/**
 * Routes are `METHOD /path/{Name}`. The input has the path's and query's fields, and the body as `Payload`.
 * An output is JSON, or `{ $reply }`.
 */
export function rest(routes: Record<string, string>): Protocol {
  return {
    decode: (request, body) => {
      const url = new URL(request.url!, 'http://localhost');
      for (const [operation, route] of Object.entries(routes)) {
        const match = new RegExp(`^${route.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}/?$`).exec(
          `${request.method} ${url.pathname}`,
        );
        if (!match) continue;
        const fields = Object.entries(match.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
        return { operation, input: { ...Object.fromEntries([...url.searchParams, ...fields]), Payload: body } };
      }
      return { operation: `${request.method} ${url.pathname}`, input: {} };
    },
    encode: (operation, output) => output?.$reply ?? json.encode(operation, output),
    encodeError: ({ code, message, status }) => ({
      status,
      headers: { 'x-amzn-errortype': code },
      body: JSON.stringify({ message }),
    }),
  };
}
