/** What the hooks make of errors. None of them is an answer: the call is made again. */
import { isThrottlingError } from '@smithy/core/retry';
import type { SdkError } from '@smithy/types';
import type { Failures } from './run';

/** Details travel in the execution's state, which has a size limit. */
export const MAX_DETAIL = 1000;

export const describeError = (error: unknown): string =>
  (error instanceof Error ? `${error.name}: ${error.message}` : String(error));

export const isThrottle = (error: unknown): boolean => Boolean(error) && isThrottlingError(error as SdkError);

/** AWS understood the request and turned it down, as it does when a permission or a resource is missing. */
export function isRefusal(error: unknown): boolean {
  const status = (error as SdkError | undefined)?.$metadata?.httpStatusCode ?? 0;
  return status >= 400 && status < 500 && !isThrottle(error);
}

export function withFailure(before: Failures | undefined, error: unknown, now: number): Required<Failures> {
  return {
    errorsInARow: (before?.errorsInARow ?? 0) + 1,
    failingSince: before?.failingSince ?? now,
    detail: describeError(error).slice(0, MAX_DETAIL),
  };
}
