import type { Call } from '../../lambda/aws/light-client';
import { CliError, EXIT } from '../errors';

const DENIED = /^(AccessDenied|UnauthorizedOperation|AuthorizationError)/;
const BAD_CREDENTIALS = /^(ExpiredToken|RequestExpired|InvalidClientTokenId|UnrecognizedClient|SignatureDoesNotMatch|InvalidSignature|AuthFailure)/;
const THROTTLED = /^(Throttl|RequestLimitExceeded|TooManyRequests)/;

type SdkError = Error & { code?: string; $metadata?: { httpStatusCode?: number } };

function causeAndFix({ name, message, code, $metadata }: SdkError, action: string): [string, string] {
  // A refused connection to a name with several addresses has a code and no message.
  const detail = (message || code || name).split('\n')[0].replace('@smithy/node-http-handler - ', '');
  if (DENIED.test(name)) return [`No permission for ${action} (${detail})`, 'Allow it, or choose another --profile'];
  if (BAD_CREDENTIALS.test(name)) return [`AWS refused the credentials (${detail})`, 'Sign in again, or check --profile, --region and the clock'];
  if (THROTTLED.test(name)) return [`AWS is throttling ${action}`, 'Try again in a minute'];
  if ($metadata?.httpStatusCode === undefined && (code !== undefined || name === 'TimeoutError')) {
    return [`Cannot reach AWS for ${action} (${detail})`, 'Check the network, the region and AWS_ENDPOINT_URL'];
  }
  return [`${action} failed (${name}: ${detail})`, 'Check AWS_ENDPOINT_URL if it is set, and try again'];
}

/** A call to AWS that failed, in the user's terms. */
export class AwsFailure extends CliError {
  /** AWS's name for the error. */
  public readonly code: string;

  constructor(error: unknown, action: string) {
    super(...causeAndFix(error as Error, action), EXIT.unreadable);
    this.code = (error as Error).name;
  }
}

/** The IAM action of a call that is written for the functions. */
export function actionOf({ service: { signingName }, headers, body }: Call<unknown>): string {
  const operation = headers['x-amz-target']?.split('.').pop() ?? /(?:^|&)Action=(\w+)/.exec(body)?.[1];
  return `${signingName === 'monitoring' ? 'cloudwatch' : signingName}:${operation ?? 'InvokeFunction'}`;
}

/** For `catch`: a resource that does not exist is an answer, not a failure. */
export function ifNotFound(error: unknown): undefined {
  if (error instanceof AwsFailure && /NotFound/.test(error.code)) return undefined;
  throw error;
}
