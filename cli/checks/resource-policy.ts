/** As much of a function's resource policy as says who may invoke it. */
import { GetPolicyCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import { ifNotFound } from '../aws/failure';

type OneOrMore = string | string[];

interface StatementJson {
  Effect: string;
  Action?: OneOrMore;
  Resource?: OneOrMore;
  Principal?: string | Record<string, OneOrMore>;
  Condition?: Record<string, Record<string, OneOrMore>>;
}

export interface InvokeStatement {
  readonly allows: boolean;
  /** Role ARNs, accounts, service names or `*`. */
  readonly principals: readonly string[];
  readonly conditions: ReadonlyArray<{ operator: string; key: string; values: readonly string[] }>;
}

const listOf = <Item>(value: Item | Item[] | undefined) => [value ?? []].flat() as Item[];

/** With IAM's `*` and `?`. */
export function matches(pattern: string, text: string): boolean {
  const source = pattern.replace(/[^*?]+/g, RegExp.escape).replace(/\*+/g, '.*').replaceAll('?', '.');
  return new RegExp(`^${source}$`).test(text);
}

/** The statements about invoking exactly this function, alias or version: each has a policy of its own. */
export async function invokeStatements(
  lambda: LambdaClient,
  base: string,
  qualifier: string | undefined,
): Promise<InvokeStatement[]> {
  const reply = await lambda.send(new GetPolicyCommand({ FunctionName: base, Qualifier: qualifier })).catch(ifNotFound);
  const arn = qualifier ? `${base}:${qualifier}` : base;
  return listOf<StatementJson>(JSON.parse(reply?.Policy ?? '{}').Statement)
    .filter(({ Action }) => listOf(Action).some((action) => matches(action.toLowerCase(), 'lambda:invokefunction')))
    .filter(({ Resource = '*' }) => listOf(Resource).some((resource) => matches(resource, arn)))
    .map(({ Effect, Principal = {}, Condition = {} }) => ({
      allows: Effect === 'Allow',
      principals: typeof Principal === 'string' ? [Principal] : Object.values(Principal).flat(),
      conditions: Object.entries(Condition).flatMap(([operator, tests]) =>
        Object.entries(tests).map(([key, value]) => ({ operator, key, values: listOf(value) }))),
    }));
}

export function covers({ principals }: InvokeStatement, principal: string): boolean {
  return principals.includes(principal) || principals.includes('*');
}
