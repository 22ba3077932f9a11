/** What a lease adds to a job, with the real AWS CLI, and what the leases signal takes. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { deployLeases } from '../test/leases/fleet';
import { Machine } from '../test/leases/machine';
import { outcomeOf, POLICY_APIS } from '../test/policy/harness';
import { dynalite, dynamoDb, KEY_PREFIX, setLease } from '../test/stand-in/dynamodb';
import { policyRequest } from '../test/stand-in/request';
import { StandIn, type Api } from '../test/stand-in/server';
import { invokeCold } from '../test/support/function-process';
import { median, medians, untilIdle, type Row } from './measure';

type Stack = ReturnType<typeof deployLeases>;

const replies = () => new Map<string, Promise<unknown>>();

/** dynalite walks the whole table for each part of a scan, which would swamp what is measured. The table does not change, so its replies are kept. */
const keptReads: Api = {
  ...dynamoDb,
  operations: Object.fromEntries(['Scan', 'BatchGetItem'].map((operation) => [operation, (input, { account }) => {
    const [kept, key] = [account.state(replies), JSON.stringify(input)];
    if (!kept.has(key)) kept.set(key, dynalite(account, operation, input));
    return kept.get(key);
  }])),
};

async function client(aws: StandIn, { table, userData, createTable }: Stack): Promise<Row[]> {
  await createTable(aws.account);
  const machine = await Machine.start(aws, { realTools: true, userData });
  // As on an instance: the CLI gets its credentials from instance metadata, which is the machine's mock.
  const { AWS_EC2_METADATA_DISABLED: _disabled, AWS_ACCESS_KEY_ID: _id, AWS_SECRET_ACCESS_KEY: _key, ...env } = machine.env;
  const released: number[] = [];
  const time = async (program: string, ...args: string[]) => {
    const start = performance.now();
    const child = spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    const closed = once(child.stderr.resume(), 'close');
    const [status] = await once(child, 'exit');
    const ms = performance.now() - start;
    if (status !== 0) throw new Error(`${program} exited with ${status}`);
    // The watcher keeps standard error open until it has released the lease.
    await closed;
    if (program === machine.client) released.push(performance.now() - start - ms);
    return ms;
  };
  try {
    const key = JSON.stringify({ instance: { S: KEY_PREFIX + machine.id } });
    const [leased, bare, oneCall] = await medians(11, () => time(machine.client, 'run', '--', 'true'), () => time('true'), () => time('aws', 'dynamodb', 'get-item', '--table-name', table, '--key', key, '--endpoint-url', aws.url));
    const added = leased - bare;
    return [
      { work: '`scale-in-lease run -- true` adds', result: `${added.toFixed(0)} ms, ${(added / oneCall).toFixed(2)}x one call of the AWS CLI` },
      { work: 'The lease is released in the background after', result: `${median(released).toFixed(0)} ms` },
    ];
  } finally {
    await machine.stop();
  }
}

/** The one idle instance comes last, so the answer needs every fact. */
async function signal(aws: StandIn, { deployment, table, createTable }: Stack, size: number): Promise<Row> {
  aws.reset();
  await createTable(aws.account);
  const fleet = Array.from({ length: size }, () => aws.account.launch());
  for (const { id } of fleet.slice(0, -1)) await setLease(aws.account, table, id, 'run#12345-0a1b2c3d', Date.now() + 3_600_000);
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
  return { work: `Cold, ${size.toLocaleString('en')} candidates, all leased but one`, result, goal: 'exact in 1,500 ms', met: exact && ms <= 1500 };
}

export async function run(): Promise<Row[]> {
  const stack = deployLeases();
  const aws = await StandIn.start(...POLICY_APIS, keptReads, dynamoDb);
  try {
    await untilIdle();
    const rows = await client(aws, stack);
    for (const size of [10, 1000, 30_000]) rows.push(await signal(aws, stack, size));
    return rows;
  } finally {
    await aws.stop();
  }
}
