import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { text } from 'node:stream/consumers';
import { split } from 'shlex';
import { GROUP, groupArn } from '../stand-in/account';
import { AwsError } from '../stand-in/wire';
import { LOOPBACK_ENV } from '../support/loopback';
import { KEEP_THEN_CPU, wirePolicy } from './accounts';
import { useAccount } from './harness';
import { CLI, runCli } from './run-cli';

const { aws, cli, json } = useAccount();
const oneLine = (status: number, cause: RegExp) => ({
  status,
  stdout: '',
  stderr: expect.stringMatching(new RegExp(`^error: .*${cause.source}.*\n$`)),
});
const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };

beforeEach(() => {
  wirePolicy(aws().account, KEEP_THEN_CPU);
  aws().account.launch();
});

describe.each(['doctor', 'explain'])('%s gives one line with the cause and the fix', (command) => {
  test.each([
    ['no credentials', NO_KEYS, 3, /No AWS credentials.*--profile/],
    ['no region', { AWS_REGION: undefined }, 2, /No AWS region.*--region/],
    [
      'an unreachable endpoint',
      { AWS_ENDPOINT_URL: LOOPBACK_ENV.AWS_ENDPOINT_URL },
      3,
      /Cannot reach AWS.*127.0.0.1:9.*Check the network/,
    ],
  ])('for %s', async (_, env, status, cause) => {
    expect(await runCli([command, GROUP], { env: { ...aws().env, ...env } })).toEqual(oneLine(status, cause));
  });

  test('for no such group', async () => {
    expect(await cli(command, 'Work')).toEqual(oneLine(2, /no Auto Scaling group "Work" in us-east-1. Did you mean "workers"\?/));
  });

  test('for no such instance', async () => {
    expect(await cli(command, 'i-0123456789abcdef0')).toEqual(oneLine(2, /is in no Auto Scaling group in us-east-1/));
  });

  test('for no permission', async () => {
    aws().fault = () => 'denied';
    expect(await cli(command, GROUP)).toEqual(oneLine(3, /No permission for autoscaling:DescribeAutoScalingGroups.*Allow it/));
  });
});

test('expired credentials get one line too', async () => {
  aws().fault = () => new AwsError('ExpiredToken', 'The security token included in the request is expired', 403);
  expect(await cli('doctor', GROUP)).toEqual(oneLine(3, /refused the credentials.*Sign in again/));
});

test('a web page in place of AWS\'s reply does not pass for "no such group"', async () => {
  const portal = http.createServer((_, response) => response.end('<html>Sign in</html>')).listen(0, '127.0.0.1');
  await once(portal, 'listening');
  const env = { AWS_ENDPOINT_URL: `http://127.0.0.1:${(portal.address() as AddressInfo).port}` };
  expect(await runCli(['doctor', GROUP], { env }).finally(() => portal.close())).toEqual(
    oneLine(3, /did not come from Auto Scaling/),
  );
});

test.each([
  [['explain', GROUP, '--count', '1.5'], /whole number/],
  [['explain', GROUP, '--cause', 'boredom'], /one of SCALE_IN/],
  [['explain', GROUP, '--request', 'saved.json', '--count', '2'], /cannot be used with/],
  [['doctor', ''], /name of the group is empty/],
  [['doctor', GROUP, '--region', 'us-east-1a'], /not the name of a region/],
  [['doctor', groupArn(GROUP), '--region', 'eu-west-1'], /ARN is in us-east-1/],
  [['doctr'], /Did you mean doctor/],
])('%j is refused before any call', async (args, cause) => {
  expect(await cli(...args)).toEqual(oneLine(2, cause));
  expect(aws().calls).toEqual([]);
});

test('--profile supplies the credentials, the region and the endpoint of every call', async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'profile-'));
  const AWS_CONFIG_FILE = path.join(folder, 'config');
  fs.writeFileSync(AWS_CONFIG_FILE, `[default]\nendpoint_url = ${LOOPBACK_ENV.AWS_ENDPOINT_URL}\n[profile ops]\nregion = us-east-1\nendpoint_url = ${aws().url}\n`
  + 'aws_access_key_id = dummy\naws_secret_access_key = dummy\n');
  const env = { ...NO_KEYS, AWS_REGION: undefined, AWS_ENDPOINT_URL: undefined, AWS_CONFIG_FILE };
  const outcome = await runCli(['explain', GROUP, '--profile', 'ops'], { env }).finally(() =>
    fs.rmSync(folder, { recursive: true }));
  expect(outcome).toMatchObject({ status: 0, stderr: '' });
  expect(aws().actions).toContain('ec2:DescribeInstances');
});

test('an ARN brings its region', async () => {
  const env = { ...aws().env, AWS_REGION: undefined };
  expect(await runCli(['explain', groupArn(GROUP)], { env })).toMatchObject({ status: 0, stderr: '' });
});

test('names and tags stay text on the terminal, in JSON and in a command to paste', async () => {
  const name = 'it\'s $(a) `b`; \u009b2J\u202e';
  wirePolicy(
    aws().account,
    { ...KEEP_THEN_CPU, signals: [{ kind: 'hold', key: 'keep\x1b[2J\nWould go: all' }, KEEP_THEN_CPU.signals[1]] },
    name,
  );
  aws().account.launch({ group: name });
  aws().account.group(name).fields.SuspendedProcesses = [
    { ProcessName: 'Terminate', SuspensionReason: 'one\nFAULT forged' },
  ];

  const outputs = await Promise.all(
    [['doctor'], ['explain'], ['explain', '--json']].map(async (args) => (await cli(...args, name)).stdout),
  );
  for (const output of outputs) expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  expect(outputs[0]).toContain('one\\u000aFAULT forged');
  expect(outputs[1]).toContain('keep\\u001b[2J\\u000aWould go: all');
  expect(JSON.parse(outputs[2]).group).toBe(name);
  expect(split((await json('doctor', name)).findings[0].command)).toContain(name);
});

test('a pipe that closes early is quiet, and the status is still the command\'s', async () => {
  for (let n = 0; n < 1500; n++) aws().account.launch({ tags: { keep: 'yes' } });
  const child = spawn(process.execPath, [CLI, 'explain', GROUP, '--all', '--count', '2'], {
    env: aws().env,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, 'close')])).toEqual(['', [1, null]]);
});

test('--version is the package\'s, and --help names the commands', async () => {
  expect(await cli('--version')).toEqual({
    status: 0,
    stderr: '',
    stdout: `${require('../../package.json').version}\n`,
  });
  expect(await cli('--help')).toMatchObject({ status: 0, stdout: expect.stringMatching(/doctor.*explain.*simulate/s) });
});
