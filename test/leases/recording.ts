/** The requests that the real client script makes, recorded so that they can be sent again for any instance, job and time. */
import { installCommands } from '../../src/leases/client';
import { createLeaseTable, dynamoDb, KEY_PREFIX } from '../stand-in/dynamodb';
import { StandIn } from '../stand-in/server';
import { REGION } from '../support/loopback';
import { Machine, sts, TABLE, until, type MachineOptions } from './machine';

/** An `UpdateItem` input, for a client whose clock shows `now` milliseconds. */
export type Replay = (id: string, job: string, now: number, table?: string) => any;

export interface Recording {
  acquire: Replay;
  renew: Replay;
  release: Replay;
  /** Seconds between renewals, and after one that failed. */
  renewAfter: number;
  retryAfter: number;
}

/** @param edit changes the script first */
export async function recordClient(options: MachineOptions = {}, edit = (script: string) => script): Promise<Recording> {
  const aws = await StandIn.start(dynamoDb, sts);
  const userData = edit(installCommands({ table: TABLE, region: REGION, keyPrefix: KEY_PREFIX }).join('\n'));
  const machine = await Machine.start(aws, { ...options, userData, fastClockFrom: 1_800_000_000 });
  const sent: Array<{ input: any; at: number }> = [];
  try {
    await createLeaseTable(aws.account, TABLE);
    aws.fault = ({ service, input }) => (service === 'dynamodb' && sent.push({ input, at: machine.clock }) === 2 ? 'denied' : undefined);
    const job = await machine.startJob();
    await until(() => sent.length >= 3);
    job.process.stdin!.end();
    await job.ended;
  } finally {
    await machine.stop();
    await aws.stop();
  }

  const [acquire, failed, renew] = sent;
  const lease = acquire.input.ExpressionAttributeNames['#lease'];
  const replay = ({ input, at }: typeof acquire): Replay => {
    const text = JSON.stringify(input);
    return (id, job, now, TableName = TABLE) => ({
      ...JSON.parse(text.replace(machine.id, id).replace(lease, `lease:${job}`).replace(/(?<="N":")\d{10}/g, (time) => `${Number(time) - at + Math.floor(now / 1000)}`)),
      TableName,
    });
  };
  const pace = { renewAfter: failed.at - acquire.at, retryAfter: renew.at - failed.at };
  return { acquire: replay(acquire), renew: replay(renew), release: replay(sent.at(-1)!), ...pace };
}
