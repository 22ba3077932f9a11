/** Lambda's Invoke, for functions that a test writes. */
import type { Api } from './server';
import { AwsError, rest } from './wire';

const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** Handlers by function name. One that returns a Buffer answers with those very bytes. */
export const functionsState = () => new Map<string, (event: any) => unknown>();

const failure = (errorType: string, errorMessage: string) =>
  ({ $reply: { headers: { 'x-amz-function-error': 'Unhandled' }, body: JSON.stringify({ errorType, errorMessage }) } });

export const lambdaInvoke: Api = {
  service: 'lambda',
  protocol: rest({ Invoke: 'POST /2015-03-31/functions/{FunctionName}/invocations' }),
  throttle: new AwsError('TooManyRequestsException', 'Rate Exceeded.', 429),
  operations: {
    Invoke: async ({ FunctionName, Payload }, { account }) => {
      const handler = account.state(functionsState).get(FunctionName.split(':function:').pop());
      if (!handler) throw new AwsError('ResourceNotFoundException', `Function not found: ${FunctionName}`, 404);
      if (Buffer.byteLength(Payload) > MAX_PAYLOAD_BYTES)
        throw new AwsError('RequestTooLargeException', 'The request is too large', 413);
      try {
        const result = await handler(JSON.parse(Payload));
        const body = Buffer.isBuffer(result) ? result.toString() : JSON.stringify(result ?? null);
        if (Buffer.byteLength(body) > MAX_PAYLOAD_BYTES) return failure('Function.ResponseSizeTooLarge', 'Response payload size exceeded maximum allowed payload size');
        return { $reply: { headers: { 'content-type': 'application/json' }, body } };
      } catch (error) {
        return failure((error as Error).name, (error as Error).message);
      }
    },
  },
};
