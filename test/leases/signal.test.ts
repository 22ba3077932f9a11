import { configFromEnvironment } from '../../lambda/aws/environment';
import { lightClient } from '../../lambda/aws/light-client';
import { read } from '../../lambda/signals/leases.reader';
import { Store } from '../../lambda/signals/reader';
import { createLeaseTable, dynalite, dynamoDb, dynamoDbState, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { StandIn } from '../stand-in/server';

const TABLE = 'leases';
const NOW = Math.floor(Date.now() / 1000);
let aws: StandIn;

beforeAll(async () => aws = await StandIn.start(dynamoDb));
afterAll(() => aws.stop());
beforeEach(() => {
  aws.reset();
  return createLeaseTable(aws.account, TABLE);
});

const fleet = (size: number) => Array.from({ length: size }, (_, n) => `i-${n}`);

/** One call of the policy, which reads these waves of ids. */
async function readWaves(
  waves: string[][],
  abortSignal = new AbortController().signal,
  kind: any = 'leases',
  members: string[] = [],
) {
  const facts = new Map();
  const errors = [];
  const send = lightClient({ ...configFromEnvironment(), endpoint: aws.url }, abortSignal);
  const context = {
    groupName: 'workers',
    now: NOW * 1000,
    send,
    zoneOf: (id) => (members.includes(id) ? 'us-east-1a' : undefined),
    abortSignal,
    call: new Store(),
    warm: new Store(),
    failed: (error) => errors.push(error),
  };
  for (const ids of waves) {
    await read(
      { kind, table: TABLE, keyPrefix: KEY_PREFIX },
      { ids, protects: true, put: (id, fact) => facts.set(id, fact), skip: () => {} },
      context,
    );
  }
  return { facts, errors };
}

test('the signal counts live leases, and is 0 for an instance with lapsed ones or no item', async () => {
  await setLease(aws.account, TABLE, 'i-0', 'a');
  await setLease(aws.account, TABLE, 'i-0', 'b');
  await setLease(aws.account, TABLE, 'i-1', 'a', NOW * 1000);
  expect([...(await readWaves([fleet(3)])).facts.values()]).toEqual([2, 0, 0]);
  expect(aws.calls.map(({ input }) => input.RequestItems[TABLE].ConsistentRead)).toEqual([true]);
});

const agent = (lapsesIn: number, jobs: number) => ({ 'lease:#agent': NOW + lapsesIn, jobs, idleSince: NOW - 90 });

test.each([
  ['an idle agent', agent(200, 0), 0, 90],
  ['a busy agent', agent(200, 3), 3, 0],
  ['an idle agent beside a lease in the table', { ...agent(200, 0), 'lease:a': NOW + 1, 'lease:b': NOW }, 1, 0],
  ['an agent whose clock is fast', { ...agent(200, 0), idleSince: NOW + 30 }, 0, 0],
  ['an agent whose lease has lapsed', { ...agent(0, 0), 'lease:a': NOW + 1 }, 'missing', 'missing'],
  ['an agent that has given up its lease', { jobs: 0, idleSince: NOW }, 'missing', 'missing'],
  ['no agent and a lease', { 'lease:a': NOW + 1 }, 1, 0],
  ['no agent and no lease', {}, 0, 'missing'],
])('an instance with %s has the right count and idle time', async (_, numbers, leases, idleTime) => {
  const attributes = Object.fromEntries(Object.entries(numbers).map(([name, value]) => [name, { N: `${value}` }]));
  const Item = { instance: { S: `${KEY_PREFIX}i-0` }, ...attributes };
  await dynalite(aws.account, 'PutItem', { TableName: TABLE, Item });
  const factOf = async (kind: string) => (await readWaves([['i-0']], undefined, kind)).facts.get('i-0');
  expect([await factOf('leases'), await factOf('idleTime')]).toEqual([leases, idleTime]);
});

test('a key that DynamoDB leaves unprocessed is asked for again, and never taken for idle', async () => {
  for (const id of fleet(100)) await setLease(aws.account, TABLE, id);
  aws.account.state(dynamoDbState).unprocessed = (keys) => keys.slice(40);
  expect([...(await readWaves([fleet(100)])).facts.values()]).toEqual(Array(100).fill(1));

  aws.account.state(dynamoDbState).unprocessed = (keys) => keys;
  const { facts, errors } = await readWaves([fleet(100)]);
  expect([...facts.values()]).toEqual(Array(6).fill(1));
  expect(errors[0].message).toBe('DynamoDB left 94 of 100 keys unprocessed');
});

test('a batch that fails spoils only its own facts', async () => {
  aws.fault = ({ input }) => (JSON.stringify(input).includes('/i-0"') ? 'denied' : undefined);
  const { facts, errors } = await readWaves([fleet(250)]);
  expect([...facts.keys()].sort()).toEqual(fleet(250).slice(100).sort());
  expect(errors).toHaveLength(1);
});

test.each([
  ['a later format', { format: { N: '2' } }, /has format 2/],
  ['a lease that is no number', { 'lease:a': { S: 'soon' } }, /no number in lease:a/],
])('an item with %s gives no fact, and its neighbours still do', async (_, attributes, message) => {
  await dynalite(aws.account, 'PutItem', {
    TableName: TABLE,
    Item: { instance: { S: `${KEY_PREFIX}i-0` }, ...attributes },
  });
  const { facts, errors } = await readWaves([fleet(2)]);
  expect([...facts]).toEqual([['i-1', 0]]);
  expect(errors[0].message).toMatch(message);
});

test('30,000 candidates in several waves cost one consistent scan, and every fact is right', async () => {
  const ids = fleet(30_000);
  const busy = ids.filter((_, n) => n % 97 === 0);
  for (const id of busy) await setLease(aws.account, TABLE, id);
  const { facts } = await readWaves([ids.slice(0, 200), ids.slice(200, 5000), ids.slice(5000)]);

  expect(facts.size).toBe(30_000);
  expect(ids.filter((id) => facts.get(id) !== 0)).toEqual(busy);
  const scans = aws.calls.filter(({ operation }) => operation === 'Scan');
  expect(scans.map(({ input }) => input.ConsistentRead)).toEqual(Array(8).fill(true));
  expect(aws.calls).toHaveLength(8 + 3);
});

test('a scan also gives the items of members that no wave has asked for, and calls none of those idle for lack of one', async () => {
  for (const id of ['i-member', 'i-stranger']) await setLease(aws.account, TABLE, id);
  const { facts } = await readWaves([fleet(1001)], undefined, undefined, ['i-member', 'i-no-item']);
  expect([...facts].filter(([id]) => !fleet(1001).includes(id))).toEqual([['i-member', 1]]);
});

test('a scan with a part missing gives the items that came, and calls nobody idle but those read by key', async () => {
  for (const id of fleet(200).slice(100)) await setLease(aws.account, TABLE, id);
  aws.fault = ({ input }) => (input.Segment === 3 ? 'hang' : undefined);
  const { facts } = await readWaves([fleet(5000)], AbortSignal.timeout(1500));
  expect([...facts.keys()].filter((id) => facts.get(id) === 0)).toEqual(fleet(100));
  expect(facts.size).toBeGreaterThan(100);
  expect(facts.size).toBeLessThan(200);
});

test('a table that hangs gives no fact, and the read ends with the call', async () => {
  aws.fault = () => 'hang';
  expect((await readWaves([fleet(10)], AbortSignal.timeout(50))).facts.size).toBe(0);
});
