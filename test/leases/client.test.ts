import * as fs from 'node:fs';
import * as path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { installerText } from '../../scripts/pack-client';
import { installCommands } from '../../src/leases/client';
import { KEY_PREFIX } from '../stand-in/dynamodb';
import { inWorld, World } from './world';

describe('the client', () => {
  let world: World;
  beforeAll(async () => {
    world = await World.start({ stepped: true });
    await world.machine.startAgent();
  });
  afterAll(() => world.stop());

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
    [['renew', 'job'], '\'renew job\' is not a command'],
    [['wait', '5'], '\'wait 5\' is not a command'],
  ])('refuses %j with 64 and takes no lease', async (args, message) => {
    const stderr = expect.stringContaining(message);
    expect(await world.machine.run(args)).toMatchObject({ status: 64, stdout: '', stderr });
    expect(world.machine.leases).toEqual([]);
  });
});

test('with no curl, the agent learns who it is from STS, and of a drain at its next renewal', inWorld({}, async (world) => {
  const { aws, machine, drain } = world;
  await machine.startAgent();
  expect(aws.actions).toEqual(['dynamodb:UpdateItem', 'sts:GetCallerIdentity']);
  await drain.look();
  await machine.step(59);
  expect(machine.gate.state).toBe('open');
  await machine.step(1);
  expect(machine.gate.state).toBe('draining');
  await world.released();
  expect(await world.tryJob()).toBe(75);
}));

test.each([
  ['echo AROAEXAMPLE:deploy-job', 'cannot learn the instance id: deploy-job'],
  [undefined, 'aws: not found'],
])('when `aws` is %j, a job gets 69 and the cause', (script, cause) => inWorld({}, async ({ machine }) => {
  machine.replace('aws', script);
  await machine.startAgent();
  expect(await machine.run(['run', 'true'])).toMatchObject({ status: 69, stderr: expect.stringContaining(cause) });
})());

describe('the text in user data', () => {
  // A change of this text replaces the instances of every group that has installClient and an update policy.
  test('is the script as it stands. If not, run scripts/pack-client.ts and add a line to CHANGELOG.md', () => {
    const packed = fs.readFileSync(path.join(__dirname, '../../client/installer.txt'), 'utf8');
    expect(gunzipSync(Buffer.from(packed, 'base64')).toString()).toBe(installerText());
  });

  test('takes at most 7.2 KB', () => {
    const table = 'Workers-LeasesTable3A1B2C3D-1A2B3C4D5E6F7';
    const text = installCommands({ table, region: 'ap-southeast-2', keyPrefix: KEY_PREFIX }).join('\n');
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(7200);
  });

  const stopCommand = 'echo \'a\' "b" $(touch ran) `touch ran` \\\nEND_OF_TEXT\n)\n\ttouch ran # é %s $&';
  const options = { stopCommand, resumeCommand: 'one\r\ntwo' };
  test('keeps the commands as text, for root alone to read', inWorld(options, async ({ machine }) => {
    expect(machine.read('etc/scale-in-lease/stopCommand')).toBe(`${stopCommand}\n`);
    expect(machine.read('etc/scale-in-lease/resumeCommand')).toBe('one\ntwo\n');
    expect(fs.statSync(machine.path('etc/scale-in-lease')).mode & 0o777).toBe(0o700);
    expect(fs.existsSync(machine.path('ran'))).toBe(false);
  }));

  const lines = installCommands({ table: 'table', region: 'region', keyPrefix: 'prefix' }).join('\n');
  const userData = `set +e -u; umask 077; to=mine\n${lines}\nfalse; echo "$to $(umask)" >after`;
  test('leaves the script around it as it was, and starts nothing under a root', inWorld({ userData }, async ({ machine }) => {
    expect(machine.read('after')).toBe('mine 0077\n');
    expect(fs.statSync(machine.client).mode & 0o777).toBe(0o755);
    expect(machine.list('run')).toEqual([]);
  }));
});
