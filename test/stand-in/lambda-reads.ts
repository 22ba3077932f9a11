/** Lambda's calls that describe a function. */
import { ACCOUNT, REGION } from '../support/loopback';
import type { Account } from './account';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, rest } from './wire';

export interface LambdaFunction {
  /** Fields of GetFunctionConfiguration by version, `$LATEST` among them. */
  versions: Record<string, Record<string, unknown>>;
  /** The version that each alias points to. */
  aliases: Record<string, string>;
  /** Statements of the resource policies, by qualifier; the function's own is under `''`. */
  policies: Record<string, any[]>;
  reservedConcurrency?: number;
}

export const lambdaFunctions = () => new Map<string, LambdaFunction>();

export const functionArn = (name: string, qualifier?: string) => `arn:aws:lambda:${REGION}:${ACCOUNT}:function:${name}${qualifier ? `:${qualifier}` : ''}`;

const notFound = (what: string) => new AwsError('ResourceNotFoundException', what, 404);

function find({ FunctionName, Qualifier }: any, account: Account) {
  const [name, inName] = FunctionName.replace(`${functionArn('')}`, '').split(':');
  if (inName && Qualifier && inName !== Qualifier) {
    throw new AwsError('InvalidParameterValueException', 'The derived qualifier from the function name does not match the specified qualifier.');
  }
  const qualifier: string | undefined = inName ?? Qualifier;
  const fn = account.state(lambdaFunctions).get(name);
  const version = fn?.aliases[qualifier!] ?? qualifier ?? '$LATEST';
  if (!fn?.versions[version]) throw notFound(`Function not found: ${functionArn(name, qualifier)}`);
  return { fn, name, qualifier, version };
}

/** As AddPermission words it. */
export function addPermission(
  account: Account,
  { FunctionName, Qualifier, Principal, Action = 'lambda:InvokeFunction', SourceArn }: any,
): void {
  const { fn, name, qualifier } = find({ FunctionName, Qualifier }, account);
  (fn.policies[qualifier ?? ''] ??= []).push({
    Sid: `statement-${Object.values(fn.policies).flat().length}`,
    Effect: 'Allow',
    Principal: Principal === '*' ? '*' : { [Principal.endsWith('.amazonaws.com') ? 'Service' : 'AWS']: Principal },
    Action,
    Resource: functionArn(name, qualifier),
    Condition: SourceArn && { ArnLike: { 'AWS:SourceArn': SourceArn } },
  });
}

export const lambdaReads: Api = {
  service: 'lambda',
  protocol: rest({
    GetFunctionConfiguration: 'GET /2015-03-31/functions/{FunctionName}/configuration',
    GetPolicy: 'GET /2015-03-31/functions/{FunctionName}/policy',
    ListAliases: 'GET /2015-03-31/functions/{FunctionName}/aliases',
    GetFunctionConcurrency: 'GET /2019-09-30/functions/{FunctionName}/concurrency',
  }),
  throttle: new AwsError('TooManyRequestsException', 'Rate exceeded', 429),
  rate: { burst: 15, perSecond: 15 },
  operations: {
    GetFunctionConfiguration: (input, { account }) => {
      const { fn, name, qualifier, version } = find(input, account);
      return {
        FunctionName: name,
        FunctionArn: functionArn(name, qualifier),
        Version: version,
        State: 'Active',
        ...fn.versions[version],
      };
    },

    GetPolicy: (input, { account }) => {
      const { fn, qualifier = '' } = find(input, account);
      if (!fn.policies[qualifier]?.length) throw notFound('The resource you requested does not exist.');
      return { Policy: JSON.stringify({ Version: '2012-10-17', Id: 'default', Statement: fn.policies[qualifier] }) };
    },

    ListAliases: (input, { account }) => {
      const { fn, name } = find(input, account);
      const { page, next } = pageOf(Object.entries(fn.aliases), input.Marker, 50);
      return {
        Aliases: page.map(([Name, FunctionVersion]) => ({ Name, FunctionVersion, AliasArn: functionArn(name, Name) })),
        NextMarker: next,
      };
    },

    GetFunctionConcurrency: (input, { account }) => ({
      ReservedConcurrentExecutions: find(input, account).fn.reservedConcurrency,
    }),
  },
};
