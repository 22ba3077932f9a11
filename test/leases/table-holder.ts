/** The writes of a worker that keeps its leases in the table itself, as docs/leases.md gives them. */
import { ITEM_SECONDS, LEASE_SECONDS } from '../../src/core/lease-item';
import { KEY_PREFIX } from '../stand-in/dynamodb';

/** An `UpdateItem` input, for a worker whose clock shows `now` milliseconds. */
export type Write = (table: string, id: string, job: string, now: number) => object;

/** Seconds between renewals, and after one that failed. */
export const RENEW_AFTER = 55;
export const RETRY_AFTER = 10;

const target = (TableName: string, id: string) => ({ TableName, Key: { instance: { S: KEY_PREFIX + id } } });

const extend = (ConditionExpression: string): Write => (table, id, job, now) => ({
  ...target(table, id),
  UpdateExpression: 'SET #lease = :until, expires = :expires, #format = if_not_exists(#format, :format)',
  ConditionExpression,
  ExpressionAttributeNames: { '#lease': `lease:${job}`, '#format': 'format' },
  ExpressionAttributeValues: {
    ':until': { N: `${Math.floor(now / 1000) + LEASE_SECONDS}` },
    ':expires': { N: `${Math.floor(now / 1000) + ITEM_SECONDS}` },
    ':format': { N: '1' },
  },
});

export const ACQUIRE_CONDITION
  = 'attribute_not_exists(cordon) OR (attribute_exists(#lease) AND attribute_not_exists(closed))';

export const acquire = extend(ACQUIRE_CONDITION);
export const renew = extend('attribute_exists(#lease)');
export const release: Write = (table, id, job) => ({
  ...target(table, id),
  UpdateExpression: 'REMOVE #lease',
  ConditionExpression: 'attribute_exists(instance)',
  ExpressionAttributeNames: { '#lease': `lease:${job}` },
});
