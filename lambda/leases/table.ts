/** The calls that the handlers make on the lease table. */
import { defaultEndpointResolver } from '@aws-sdk/client-dynamodb/dist-es/endpoint/endpointResolver';
import { ITEM, ITEM_SECONDS, LEASE_FORMAT, LEASE_PREFIX, parseItem } from '../../src/core/lease-item';
import type { Cordon, Lease, LeaseItem, StoredItem } from '../../src/core/lease-item';
import { jsonProtocol } from '../aws/json-protocol';
import type { Send } from '../aws/light-client';

export interface TableSettings {
  readonly table: string;
  /** An instance's ARN up to its id. */
  readonly keyPrefix: string;
}

interface Write {
  readonly UpdateExpression?: string;
  readonly ConditionExpression?: string;
  readonly ExpressionAttributeValues: StoredItem;
  readonly ReturnValues?: string;
}

interface ScanOptions {
  readonly ConsistentRead: boolean;
  readonly Segment?: number;
  readonly TotalSegments?: number;
}

interface BatchReply {
  readonly Responses: Record<string, StoredItem[] | undefined>;
  readonly UnprocessedKeys?: Record<string, { Keys: StoredItem[] } | undefined>;
}

const dynamoDb = jsonProtocol({
  signingName: 'dynamodb',
  target: 'DynamoDB_20120810',
  version: '1.0',
  resolveEndpoint: defaultEndpointResolver,
});

const number = (value: number) => ({ N: String(value) });

const ifSameCordon = ({ by, at }: Cordon, values: StoredItem = {}): Write => ({
  ConditionExpression: '#cordon = :by AND #cordonedAt = :at',
  ExpressionAttributeValues: { ':by': { S: by }, ':at': number(at), ...values },
});

export class LeaseTable {
  constructor(private readonly settings: TableSettings, private readonly send: Send) {}

  public async get(id: string): Promise<StoredItem | undefined> {
    const input = { TableName: this.settings.table, Key: this.key(id), ConsistentRead: true };
    return (await this.send(dynamoDb<{ Item?: StoredItem }>('GetItem', input))).Item;
  }

  /** At most 100. An id that is in neither part of the result has no item. */
  public async getMany(ids: readonly string[]): Promise<{ items: Map<string, StoredItem>; unprocessed: string[] }> {
    const { table } = this.settings;
    const RequestItems = { [table]: { Keys: ids.map((id) => this.key(id)), ConsistentRead: true } };
    const { Responses, UnprocessedKeys } = await this.send(dynamoDb<BatchReply>('BatchGetItem', { RequestItems }));
    return {
      items: new Map(this.byId(Responses[table])),
      unprocessed: this.byId(UnprocessedKeys?.[table]?.Keys).map(([id]) => id),
    };
  }

  /** Visits every item, or one part of them. */
  public async scan(options: ScanOptions, visit: (id: string, item: StoredItem) => void): Promise<void> {
    let ExclusiveStartKey: StoredItem | undefined;
    do {
      const input = { TableName: this.settings.table, ...options, ExclusiveStartKey };
      const page: { Items: StoredItem[]; LastEvaluatedKey?: StoredItem } = await this.send(dynamoDb('Scan', input));
      for (const [id, item] of this.byId(page.Items)) visit(id, item);
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
  }

  public async setCordon(id: string, { by, at, spotWarning }: Cordon, closed: boolean): Promise<LeaseItem> {
    const set = 'SET #cordon = :by, #cordonedAt = :at, #spotWarning = :spot, #expires = :expires, #format = if_not_exists(#format, :format)';
    const { Attributes } = await this.write<{ Attributes: StoredItem }>('UpdateItem', id, {
      UpdateExpression: closed ? `${set}, #closed = :at` : `${set} REMOVE #closed`,
      ExpressionAttributeValues: {
        ':by': { S: by },
        ':at': number(at),
        ':spot': { BOOL: spotWarning },
        ':expires': number(at + ITEM_SECONDS),
        ':format': number(LEASE_FORMAT),
      },
      ReturnValues: 'ALL_NEW',
    });
    return parseItem(Attributes);
  }

  /** Like the two below, this returns false and does nothing if what it was given has changed since it was read. */
  public liftCordon(id: string, cordon: Cordon, now: number): Promise<boolean> {
    return unlessChanged(this.write('UpdateItem', id, {
      UpdateExpression: 'SET #expires = :expires REMOVE #cordon, #cordonedAt, #spotWarning, #closed',
      ...ifSameCordon(cordon, { ':expires': number(now + ITEM_SECONDS) }),
    }));
  }

  public deleteItem(id: string, cordon: Cordon): Promise<boolean> {
    return unlessChanged(this.write('DeleteItem', id, ifSameCordon(cordon)));
  }

  public removeLeases(id: string, leases: readonly Lease[]): Promise<boolean> {
    return unlessChanged(this.write('UpdateItem', id, {
      UpdateExpression: `REMOVE ${leases.map((_, n) => `#l${n}`).join(', ')}`,
      ConditionExpression: leases.map((_, n) => `#l${n} = :l${n}`).join(' AND '),
      ExpressionAttributeValues: Object.fromEntries(leases.map(({ until }, n) => [`:l${n}`, number(until)])),
    }, Object.fromEntries(leases.map(({ name }, n) => [`l${n}`, LEASE_PREFIX + name]))));
  }

  /** `names` gives the attribute that each `#name` stands for. */
  private write<Output>(operation: string, id: string, input: Write, names: Record<string, string> = ITEM) {
    // DynamoDB refuses a name that no expression uses.
    const used = `${input.UpdateExpression} ${input.ConditionExpression}`.match(/#\w+/g)!;
    const ExpressionAttributeNames = Object.fromEntries(used.map((name) => [name, names[name.slice(1)]]));
    const target = { TableName: this.settings.table, Key: this.key(id) };
    return this.send(dynamoDb<Output>(operation, { ...target, ExpressionAttributeNames, ...input }));
  }

  private key(id: string): StoredItem {
    return { [ITEM.key]: { S: this.settings.keyPrefix + id } };
  }

  private byId(items: readonly StoredItem[] = []): Array<[string, StoredItem]> {
    const { keyPrefix } = this.settings;
    const keyOf = (item: StoredItem) => item[ITEM.key]!.S!;
    const ours = items.filter((item) => keyOf(item).startsWith(keyPrefix));
    return ours.map((item) => [keyOf(item).slice(keyPrefix.length), item]);
  }
}

function unlessChanged(write: Promise<unknown>): Promise<boolean> {
  return write.then(() => true, (error: Error) => {
    if (error.name === 'ConditionalCheckFailedException') return false;
    throw error;
  });
}
