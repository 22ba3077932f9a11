/** The keeper's guards, one item at a time. `scenarios.test.ts` has it beside the hook. */
import { keepTable } from '../../lambda/leases/keeper';
import { LeaseTable } from '../../lambda/leases/table';
import type { Instance } from '../stand-in/account';
import { autoScaling } from '../stand-in/auto-scaling';
import { createLeaseTable, dynalite, dynamoDb, KEY_PREFIX, leaseItem, setLease } from '../stand-in/dynamodb';
import { StandIn } from '../stand-in/server';

const NOW = 1_800_000_000;
const DAY = 86_400;
const SETTINGS = { table: 'leases', keyPrefix: KEY_PREFIX };
const cordonedAt = (at: number) => ({ cordon: { S: 'drain' }, cordonedAt: { N: `${at}` } });
const leaseUntil = (until: number) => ({ 'lease:job': { N: `${until}` } });

async function withItem(given: Partial<Instance>, attributes: object) {
  const aws = new StandIn([dynamoDb, autoScaling]);
  const { id } = aws.account.launch(given);
  await createLeaseTable(aws.account, SETTINGS.table);
  const Item = { instance: { S: KEY_PREFIX + id }, ...attributes };
  await dynalite(aws.account, 'PutItem', { TableName: SETTINGS.table, Item });
  const sweep = async (travel?: () => unknown) => {
    await keepTable(SETTINGS, {}, { send: aws.connect(travel), now: NOW * 1000, write: () => {} });
    return leaseItem(aws.account, SETTINGS.table, id);
  };
  return { aws, id, sweep };
}

test.each([
  ['Standby', undefined],
  ['EnteringStandby', undefined],
  ['Terminating:Wait', 'drain'],
  ['Warmed:Running', 'drain'],
])('the cordon of an instance in %s becomes %s', async (lifecycleState, by) => {
  const { sweep } = await withItem({ lifecycleState }, cordonedAt(NOW - 60));
  expect((await sweep()).cordon?.by).toBe(by);
});

test('an instance that has left its group and still holds a lease keeps its item, and loses its cordon', async () => {
  const { sweep } = await withItem({ group: undefined }, { ...cordonedAt(NOW - 3600), ...leaseUntil(NOW + 1) });
  expect(await sweep()).toMatchObject({ leases: [{ name: 'job' }], cordon: undefined });
});

test('a long-lapsed lease stays while a drain watches it, since a holder with a slow clock may be renewing it', async () => {
  const { sweep } = await withItem({}, { ...cordonedAt(NOW), ...leaseUntil(NOW - DAY) });
  expect((await sweep()).leases).toHaveLength(1);
});

test('a long-lapsed lease that is renewed as the sweep removes it stays', async () => {
  const { aws, id, sweep } = await withItem({}, leaseUntil(NOW - DAY));
  const renewAfterScan = () => aws.calls.length === 1 && setLease(aws.account, SETTINGS.table, id, 'job', NOW * 1000);
  expect((await sweep(renewAfterScan)).leases).toEqual([{ name: 'job', until: NOW }]);
});

test('an agent that has given up its lease under a fresh cordon is not asked about', async () => {
  const { aws, sweep } = await withItem({}, { ...cordonedAt(NOW), jobs: { N: '0' } });
  await sweep();
  expect(aws.actions).toEqual(['dynamodb:Scan']);
});

test('a drain that waits on after it closed the item opens it again, so that the agent can renew', async () => {
  const { aws, id } = await withItem({}, {});
  const table = new LeaseTable(SETTINGS, aws.connect());
  const isClosedAfter = async (closed: boolean) => {
    await table.setCordon(id, { by: 'drain', at: NOW, spotWarning: false }, closed);
    return 'closed' in await table.get(id);
  };
  expect([await isClosedAfter(true), await isClosedAfter(false)]).toEqual([true, false]);
});
