import { GROUP } from '../stand-in/account';
import { policyRequest } from '../stand-in/request';
import { KEEP_THEN_CPU, wirePolicy } from './accounts';
import { useAccount } from './harness';
import { runCli } from './run-cli';

const { aws, cli } = useAccount();
const replay = (input: string | Buffer) => runCli(['explain', GROUP, '--request', '-', '--json'], { env: aws().env, input });

function fleet() {
  wirePolicy(aws().account, KEEP_THEN_CPU);
  return [30, 20, 10].map((CPUUtilization) => aws().account.launch({ metrics: { CPUUtilization } }));
}

describe('a saved request', () => {
  test('is decided among its own candidates, also as Windows PowerShell saves it', async () => {
    const [first, second] = fleet();
    const text = JSON.stringify(policyRequest([first, second], 1, 'REBALANCE'), undefined, 4).replaceAll('\n', '\r\n');
    const { status, stdout } = await replay(Buffer.from(`\ufeff${text}`, 'utf16le'));
    expect(status).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ answer: [second.id], request: { Cause: 'REBALANCE' } });
  });

  test('can be the output of explain --json, and an instance that has gone since is pointed out and not chosen', async () => {
    const [, second, third] = fleet();
    const { stdout: saved } = await cli('explain', GROUP, '--json');
    aws().account.instances.delete(third.id);
    const { answer, summary } = JSON.parse((await replay(saved)).stdout);
    expect(answer).toEqual([second.id]);
    expect(summary).toContain(`No longer in the group: ${third.id}.`);
  });

  test.each<[string, (request: any) => string, RegExp]>([
    ['that is empty', () => '\n', /standard input is empty/],
    ['that is not JSON', () => '{\r\n  "Cause": "SCALE_IN",\r\n}', /line 3: not valid JSON/],
    ['that is some other JSON', () => '{ "InstanceIDs": [] }', /has no list "CapacityToTerminate"/],
    ['with a row that cannot be read', (request) => JSON.stringify(request).replace('"Capacity":1', '"Capacity":"one"'), /entry 1 of CapacityToTerminate/],
    ['for another group', (request) => JSON.stringify({ ...request, AutoScalingGroupName: 'web' }), /for the group "web"/],
  ])('%s is refused in one line', async (_, write, cause) => {
    const { status, stdout, stderr } = await replay(write(policyRequest(fleet(), 1)));
    expect({ status, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({ status: 2, stdout: '', lines: [expect.stringMatching(cause)] });
  });
});
