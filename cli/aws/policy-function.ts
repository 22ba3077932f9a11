import { GetFunctionConfigurationCommand, type FunctionConfiguration, type LambdaClient } from '@aws-sdk/client-lambda';
import type { FunctionArn } from './arn';
import { ifNotFound } from './failure';

/** For an alias, Lambda answers with the version that it points to. Undefined if there is no such function. */
export function readFunction(lambda: LambdaClient, fn: FunctionArn): Promise<FunctionConfiguration | undefined> {
  const command = new GetFunctionConfigurationCommand({ FunctionName: fn.base, Qualifier: fn.qualifier });
  return lambda.send(command).catch(ifNotFound);
}

export function logGroupOf({ LoggingConfig, FunctionName }: FunctionConfiguration): string {
  return LoggingConfig?.LogGroup ?? `/aws/lambda/${FunctionName}`;
}
