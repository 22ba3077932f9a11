export interface FunctionArn {
  /** As it was written. */
  readonly arn: string;
  /** Without the qualifier. */
  readonly base: string;
  readonly region: string;
  readonly account: string;
  readonly name: string;
  /** An alias or a version. */
  readonly qualifier?: string;
}

export function parseFunctionArn(arn: string): FunctionArn | undefined {
  const match = /^(arn:[^:]+:lambda:([^:]+):([^:]+):function:([^:]+))(?::([^:]+))?$/.exec(arn);
  if (!match) return undefined;
  const [, base, region, account, name, qualifier] = match;
  return { arn, base, region, account, name, qualifier };
}

/** `name:alias`, for messages. */
export function shortName({ name, qualifier }: FunctionArn): string {
  return qualifier ? `${name}:${qualifier}` : name;
}

export function placeOf(arn: string): { partition: string; service: string; region: string; account: string } {
  const [, partition, service, region, account] = arn.split(':');
  return { partition, service, region, account };
}
