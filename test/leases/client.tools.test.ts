import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { installCommands } from '../../src/leases/client';
import { clientBehaviour, useMachines } from './client-behaviour';
import { TABLE } from './machine';
import { recordClient } from './recording';

jest.setTimeout(180_000);

describe.each(['dash', 'bash'])('on %s, with the real AWS CLI', (shell) => clientBehaviour({ shell, realTools: true }));

describe('with the real AWS CLI', () => {
  const world = useMachines({ realTools: true });

  test('the instance id comes from metadata, by token, and a job costs two calls', async () => {
    expect((await world.machine.run(['run', '--', 'true'])).status).toBe(0);
    expect(world.machine.asked).toEqual(['/latest/api/token', '/latest/meta-data/instance-id', '/latest/meta-data/autoscaling/target-lifecycle-state']);
    expect(world.aws.calls.map(({ operation }) => operation)).toEqual(['UpdateItem', 'UpdateItem']);
  });

  test('without curl it comes from STS', async () => {
    world.machine.replace('curl');
    expect((await world.machine.run(['status'])).stdout).toBe(`instance ${world.machine.id}\ncordoned no\n`);
    expect(world.aws.actions).toEqual(['dynamodb:GetItem', 'sts:GetCallerIdentity']);
  });

  test('the client uses the instance\'s role, and leaves the job its own profile, keys and region', async () => {
    const env = { AWS_EC2_METADATA_DISABLED: undefined, AWS_PROFILE: 'elsewhere', AWS_REGION: 'eu-west-1', AWS_DEFAULT_OUTPUT: 'table' };
    expect(await world.machine.run(['run', '--', 'sh', '-c', 'echo $AWS_PROFILE $AWS_ACCESS_KEY_ID $AWS_REGION'], { env }))
      .toMatchObject({ status: 0, stdout: 'elsewhere dummy eu-west-1\n', stderr: '' });
    expect(world.machine.asked).toContain('/latest/meta-data/iam/security-credentials/worker');
  });

  test('metadata that does not know the instance gives 69', async () => {
    const env = { AWS_EC2_METADATA_SERVICE_ENDPOINT: `${world.machine.env.AWS_EC2_METADATA_SERVICE_ENDPOINT}/nowhere/` };
    expect(await world.machine.run(['run', '--', 'true'], { env })).toMatchObject({ status: 69, stderr: expect.stringContaining('cannot read the instance id') });
  });

  test('a table that never answers gives 69 after three attempts', async () => {
    world.aws.fault = () => 'hang';
    expect(await world.machine.run(['run', '--', 'true'])).toMatchObject({ status: 69, stderr: expect.stringContaining(`lease table ${TABLE}`) });
    expect(world.aws.calls).toHaveLength(3);
  });

  test('a lease whose reply was lost is not refused by a cordon that came before the retry', async () => {
    world.aws.fault = () => {
      if (world.aws.calls.length > 1) return 200;
      setTimeout(() => void world.set('cordon'), 20);
      return 'half';
    };
    expect((await world.machine.run(['run', '--', 'true'])).status).toBe(0);
    expect(world.aws.calls).toHaveLength(3);
  });
});

test('the small CLI of the other tests sends what the real one does', async () => {
  const [real, small] = [await recordClient({ realTools: true }), await recordClient()];
  for (const request of ['acquire', 'renew', 'release'] as const) expect(small[request]('i-1', 'job', 0)).toEqual(real[request]('i-1', 'job', 0));
});

test('the source, the installed script and the lines that install it pass ShellCheck as POSIX sh', () => {
  const lines = installCommands({ table: 'table', region: 'region', keyPrefix: 'prefix' });
  const source = fs.readFileSync(path.join(__dirname, '../../client/scale-in-lease.sh'), 'utf8');
  for (const input of [source, lines.slice(2, -2).join('\n'), lines.join('\n')]) {
    expect(spawnSync('shellcheck', ['--shell=sh', '-'], { input, encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
  }
});
