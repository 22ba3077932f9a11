import { GetFunctionConfigurationCommand, type FunctionConfiguration, type LambdaClient } from '@aws-sdk/client-lambda';
import type { FunctionArn } from './arn';
import { ifNotFound } from './failure';

/** What Auto Scaling would run: for an alias, Lambda answers with the version that it points to. Undefined if there is none. */
export function readFunction(lambda: LambdaClient, { base, qualifier }: FunctionArn): Promise<FunctionConfiguration | undefined> {
  return lambda.send(new GetFunctionConfigurationCommand({ FunctionName: base, Qualifier: qualifier })).catch(ifNotFound);
}

export function logGroupOf({ LoggingConfig, FunctionName }: FunctionConfiguration): string {
  return LoggingConfig?.LogGroup ?? `/aws/lambda/${FunctionName}`;
}
