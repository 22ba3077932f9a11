import { createHash } from 'node:crypto';
import { ITEM_SECONDS } from '../../src/core/lease-item';
import { installCommands } from '../../src/leases/client';
import { dynalite, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { clientBehaviour, useMachines } from './client-behaviour';
import { TABLE, until } from './machine';

describe('on sh, with a small CLI and no curl', () => clientBehaviour({}));

describe('the client', () => {
  const world = useMachines({});

  test.each([
    [[], '\'\' is not a command'],
    [['run'], 'run needs a command'],
    [['run', '--ttl', '5', '--', 'true'], 'run has no option --ttl'],
    [['acquire', 'job'], 'either --pid or --ttl'],
    [['acquire', 'job', '--pid', '1', '--ttl', '1'], 'either --pid or --ttl'],
    [['acquire', 'a"}, "b', '--ttl', '1'], 'must be letters, digits'],
    [['acquire', 'a#1', '--ttl', '1'], 'must be letters, digits'],
    [['acquire', 'x'.repeat(129), '--ttl', '1'], 'at most 128 characters'],
    [['acquire', 'job', '--ttl', '5m'], '--ttl is \'5m\', but must be a whole number from 1 to 172800'],
    [['acquire', 'job', '--ttl', '010'], 'whole number'],
    [['acquire', 'job', '--ttl', '172801'], 'whole number'],
    [['acquire', 'job', '--ttl', '9'.repeat(30)], 'whole number'],
    [['acquire', 'job', '--pid', '0'], 'whole number'],
    [['acquire', 'job', '--pid', '4194304'], 'there is no process 4194304'],
    [['release'], 'release needs one name'],
    [['release', '*'], 'must be letters, digits'],
  ])('refuses %j with 64 and writes nothing', async (args, message) => {
    expect(await world.machine.run(args)).toMatchObject({ status: 64, stdout: '', stderr: expect.stringContaining(message) });
    expect(world.aws.calls.filter(({ service }) => service === 'dynamodb')).toEqual([]);
  });

  test('says so when the AWS CLI is missing, or the credentials are not those of an instance', async () => {
    world.machine.replace('aws', 'echo AROAEXAMPLE:deploy-job');
    expect(await world.machine.run(['status'])).toMatchObject({ status: 69, stderr: expect.stringContaining('\'deploy-job\' is not an instance id') });
    world.machine.replace('aws');
    expect(await world.machine.run(['run', 'true'])).toMatchObject({ status: 69, stderr: 'scale-in-lease: the AWS CLI (aws) is not on PATH\n' });
  });

  test('gives its item the format and the lifetime that the handlers expect', async () => {
    const machine = await world.another({ fastClockFrom: 1000 });
    await machine.run(['acquire', 'job', '--ttl', '60']);
    expect((await dynalite(world.aws.account, 'Scan', { TableName: TABLE })).Items).toEqual([
      { instance: { S: KEY_PREFIX + machine.id }, format: { N: '1' }, expires: { N: `${1000 + ITEM_SECONDS}` }, 'lease:job': { N: '1060' } },
    ]);
  });

  test('without curl, asks no metadata whatever variables the job has', async () => {
    const machine = await world.another({ fastClockFrom: 1000, uptime: 30 });
    const env = { url: machine.env.AWS_EC2_METADATA_SERVICE_ENDPOINT, state: 'Warmed:Stopped' };
    expect(await machine.run(['acquire', 'job', '--ttl', '60'], { env })).toMatchObject({ status: 0, stderr: '' });
    expect(machine.clock).toBe(1000);
  });

  test('shows a lapsed lease as such', async () => {
    await setLease(world.aws.account, TABLE, world.machine.id, 'old', 400_000);
    expect((await (await world.another({ fastClockFrom: 1000 })).run(['status'])).stdout).toMatch(/cordoned no\nlapsed old 600\n$/);
  });

  test('takes the lease of a running command again if the item is lost', async () => {
    const machine = await world.another({ fastClockFrom: 1000 });
    await machine.startJob();
    const [{ name }] = await world.leases();
    await dynalite(world.aws.account, 'DeleteItem', { TableName: TABLE, Key: { instance: { S: KEY_PREFIX + machine.id } } });
    await until(async () => (await world.leases())[0]?.name === name);
  });

  test('does not bring back a lease that was released while its process lives on', async () => {
    const machine = await world.another({ fastClockFrom: 1000 });
    await machine.run(['acquire', 'job', '--pid', `${process.pid}`]);
    await machine.run(['release', 'job']);
    await until(() => world.aws.calls.some(({ error }) => error === 'ConditionalCheckFailedException'));
    expect(await world.leases()).toEqual([]);
  });

  test('keeps the exit status when the release fails, and tries the release again', async () => {
    const job = await (await world.another({ fastClockFrom: 1000 })).startJob();
    let refusals = 2;
    world.aws.fault = ({ input }) => (input.UpdateExpression?.startsWith('REMOVE') && refusals-- > 0 ? 'denied' : undefined);
    job.process.stdin!.end();
    expect(await job.ended).toMatchObject({ status: 0, stderr: expect.stringContaining('cannot release the lease') });
    await until(async () => (await world.leases()).length === 0);
  });
});

describe('the text in user data', () => {
  const text = installCommands({ table: 'TABLE', region: 'REGION', keyPrefix: 'PREFIX' }).join('\n');

  // A change of this text replaces the instances of every group that has installClient and an update policy. Do not update the hash lightly.
  test('is the same as in every release', () => {
    expect(createHash('sha256').update(text).digest('hex')).toBe('924a74aa76fa9bdb4976a0976104ac6686bb09406b0f11bee111e51904f38695');
  });

  test('leaves more than half of the 16 KB to the user', () => {
    expect(Buffer.byteLength(text)).toBeLessThan(7500);
  });
});
