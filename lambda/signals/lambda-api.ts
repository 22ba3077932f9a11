import { defaultEndpointResolver } from '@aws-sdk/client-lambda/dist-es/endpoint/endpointResolver';
import { extendedEncodeURIComponent } from '@smithy/core/protocols';
import { readJsonError } from '../aws/json-protocol';
import type { Send } from '../aws/light-client';

const service = { signingName: 'lambda', resolveEndpoint: defaultEndpointResolver, readError: readJsonError };

/** The start of a reply, for a message. */
export const excerpt = (text: string) => (text.length > 200 ? `${text.slice(0, 200)}...` : text);

/** Calls a user's function, and gives its reply parsed. Throws if the function did. */
export async function invokeFunction(send: Send, arn: string, request: object): Promise<unknown> {
  const { body, failed } = await send({
    service,
    path: `/2015-03-31/functions/${extendedEncodeURIComponent(arn)}/invocations`,
    headers: { 'content-type': 'application/octet-stream' },
    body: JSON.stringify(request),
    read: (text, headers) => ({ body: text, failed: headers['x-amz-function-error'] }),
  });
  if (failed) throw new Error(`${arn} failed: ${excerpt(body)}`);
  try {
    return JSON.parse(body || 'null');
  } catch {
    throw new Error(`${arn} answered ${excerpt(body)}, which is not JSON`);
  }
}
