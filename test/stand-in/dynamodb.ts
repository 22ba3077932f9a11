/** DynamoDB, served by dynalite's own validation, expressions and store, without its HTTP server. */
import { createRequire } from 'node:module';
import { ITEM, LEASE_PREFIX, LEASE_SECONDS, parseItem, type LeaseItem } from '../../src/core/lease-item';
import { ACCOUNT, REGION } from '../support/loopback';
import type { Account } from './account';
import type { Api } from './server';
import { AwsError, json } from './wire';

const find = createRequire(__filename);
const modules: Record<string, any> = {};
/** Under jest, finding a module again costs more than the operation does. */
const load = (name: string) => modules[name] ??= find(name);

/** For concurrent tests: jest refuses to load a module at a moment when one test has ended and no other has begun. */
export function loadDynalite(): void {
  for (const file of ['createTable', 'describeTable', 'deleteTable', 'getItem', 'updateItem', 'scan']) {
    for (const part of ['db', 'validations', `validations/${file}`, `actions/${file}`]) load(`dynalite/${part}`);
  }
}

export const KEY_PREFIX = `arn:aws:ec2:${REGION}:${ACCOUNT}:instance/`;

export const dynamoDbState = () => ({
  store: load('dynalite/db').create({ createTableMs: 0 }),
  /** The keys of a batch that DynamoDB leaves for later. It always reads at least one. */
  unprocessed: (_keys: any[]): any[] => [],
});

/** One operation, unrecorded and free of faults. */
export async function dynalite(account: Account, operation: string, input: object): Promise<any> {
  const { store } = account.state(dynamoDbState);
  const file = operation[0].toLowerCase() + operation.slice(1);
  const { checkTypes, checkValidations } = load('dynalite/validations');
  const { types, custom } = load(`dynalite/validations/${file}`);
  try {
    const data = checkTypes(JSON.parse(JSON.stringify(input)), types);
    checkValidations(data, types, custom, store);
    return await new Promise((resolve, reject) => {
      load(`dynalite/actions/${file}`)(store, data, (error: unknown, output: unknown) =>
        error ? reject(error) : resolve(output));
    });
  } catch (error: any) {
    throw error.statusCode
      ? new AwsError(error.body.__type.split('#').pop(), error.body.message ?? error.body.Message, error.statusCode)
      : error;
  }
}

/** Give it the synthesized table's properties to have its key schema checked too. */
export async function createLeaseTable(account: Account, TableName: string, properties: any = {}): Promise<void> {
  const {
    KeySchema = [{ AttributeName: ITEM.key, KeyType: 'HASH' }],
    AttributeDefinitions = [{ AttributeName: ITEM.key, AttributeType: 'S' }],
  } = properties;
  await dynalite(account, 'CreateTable', {
    TableName,
    KeySchema,
    AttributeDefinitions,
    BillingMode: 'PAY_PER_REQUEST',
  });
  while ((await dynalite(account, 'DescribeTable', { TableName })).Table.TableStatus !== 'ACTIVE')
    await new Promise(setImmediate);
}

const keyOf = (id: string) => ({ [ITEM.key]: { S: KEY_PREFIX + id } });

/**
 * Sets a lease to lapse at `until`, in milliseconds since the epoch, or with `null` removes it.
 * For tests that are not about the client.
 */
export async function setLease(
  account: Account,
  TableName: string,
  id: string,
  name = 'job',
  until: number | null = Date.now() + LEASE_SECONDS * 1000,
) {
  const update = until === null ? { Action: 'DELETE' } : { Value: { N: String(Math.floor(until / 1000)) } };
  await dynalite(account, 'UpdateItem', {
    TableName,
    Key: keyOf(id),
    AttributeUpdates: { [LEASE_PREFIX + name]: update },
  });
}

export async function leaseItem(account: Account, TableName: string, id: string): Promise<LeaseItem | undefined> {
  const { Item } = await dynalite(account, 'GetItem', { TableName, Key: keyOf(id) });
  return Item && parseItem(Item);
}

const served = (operation: string): Api['operations'] => ({
  [operation]: (input, { account }) => dynalite(account, operation, input),
});

export const dynamoDb: Api = {
  service: 'dynamodb',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Throughput exceeds the current capacity of your table or index.'),
  operations: {
    ...Object.assign({}, ...['GetItem', 'UpdateItem', 'DeleteItem', 'Scan'].map(served)),

    BatchGetItem: async (input, { account }) => {
      const output = await dynalite(account, 'BatchGetItem', input);
      for (const [table, request] of Object.entries<any>(input.RequestItems)) {
        const Keys = account.state(dynamoDbState).unprocessed(request.Keys.slice(1));
        if (Keys.length === 0) continue;
        output.Responses[table] = output.Responses[table].filter(
          (item: any) => !Keys.some((key) => key[ITEM.key].S === item[ITEM.key].S),
        );
        output.UnprocessedKeys[table] = { ...request, Keys };
      }
      return output;
    },
  },
};
