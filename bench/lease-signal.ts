/** What `Signal.leases` takes in a cold policy function. */
import { deployLeases } from '../test/leases/fleet';
import { outcomeOf, POLICY_APIS } from '../test/policy/harness';
import { dynalite, dynamoDb, KEY_PREFIX, setLease } from '../test/stand-in/dynamodb';
import { policyRequest } from '../test/stand-in/request';
import { StandIn, type Api } from '../test/stand-in/server';
import { invokeCold } from '../test/support/function-process';
import { medians, untilIdle, type Row } from './measure';

type Stack = ReturnType<typeof deployLeases>;

const replies = () => new Map<string, Promise<unknown>>();

/**
 * dynalite walks the whole table for each part of a scan, which would swamp what is measured.
 * The table does not change, so its replies are kept.
 */
const keptReads: Api = {
  ...dynamoDb,
  operations: Object.fromEntries(['Scan', 'BatchGetItem'].map((operation) => [operation, (input, { account }) => {
    const [kept, key] = [account.state(replies), JSON.stringify(input)];
    return kept.getOrInsertComputed(key, () => dynalite(account, operation, input));
  }])),
};

function agentsItem(id: string, jobs: number): object {
  const now = Math.floor(Date.now() / 1000);
  const numbers = { format: 1, expires: now + 259_200, 'lease:#agent': now + 3600, jobs, idleSince: now };
  return {
    instance: { S: KEY_PREFIX + id },
    names: { S: Array(jobs).fill('0190a1b2-c3d4-4e5f-8a9b-0c1d2e3f4a5b').join(', ') },
    ...Object.fromEntries(Object.entries(numbers).map(([name, value]) => [name, { N: `${value}` }])),
  };
}

/** The one idle instance comes last, so the answer needs every fact. */
async function signal(aws: StandIn, stack: Stack, size: number, holder: 'the agent' | 'workers'): Promise<Row> {
  const { deployment, table, createTable } = stack;
  aws.reset();
  await createTable(aws.account);
  const fleet = Array.from({ length: size }, () => aws.account.launch());
  for (const instance of fleet) {
    const isBusy = instance !== fleet.at(-1);
    const Item = agentsItem(instance.id, isBusy ? 3 : 0);
    if (holder === 'the agent') await dynalite(aws.account, 'PutItem', { TableName: table, Item });
    else if (isBusy) await setLease(aws.account, table, instance.id, 'run#12345-0a1b2c3d', Date.now() + 3_600_000);
  }
  const ask = async () => outcomeOf(await invokeCold(deployment.policyFunction(), aws.env, policyRequest(fleet, 1)));
  for (let known = -1; known < aws.account.state(replies).size;) {
    known = aws.account.state(replies).size;
    await ask();
    await Promise.all(aws.account.state(replies).values());
  }
  await untilIdle();
  let exact = true;
  const [ms] = await medians(5, async () => {
    aws.calls = [];
    const outcome = await ask();
    exact &&= String(outcome.ids) === fleet.at(-1)!.id;
    return outcome.ms;
  });
  const requests = aws.calls.filter(({ service }) => service === 'dynamodb').length;
  const result = `${ms.toFixed(0)} ms, ${requests} requests${exact ? '' : ', not always exact'}`;
  return { work: `Cold, ${size.toLocaleString('en')} candidates, all but one leased by ${holder}`, result, goal: 'exact in 1,500 ms', met: exact && ms <= 1500 };
}

export async function run(): Promise<Row[]> {
  const stack = deployLeases({ maxCapacity: 30_000 });
  const aws = await StandIn.start(...POLICY_APIS, keptReads, dynamoDb);
  try {
    await untilIdle();
    const rows: Row[] = [];
    for (const size of [10, 1000, 30_000]) rows.push(await signal(aws, stack, size, 'the agent'));
    rows.push(await signal(aws, stack, 30_000, 'workers'));
    return rows;
  } finally {
    await aws.stop();
  }
}
