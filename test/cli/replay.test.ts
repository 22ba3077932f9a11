import * as path from 'node:path';
import { SETTINGS_VARIABLE } from '../../src/core/names';
import { GROUP, type Instance } from '../stand-in/account';
import { policyRequest } from '../stand-in/request';
import { FunctionProcess } from '../support/function-process';
import { KEEP_THEN_CPU, wirePolicy } from './accounts';
import { useAccount } from './harness';
import { CLI, runCli } from './run-cli';

const { aws, cli } = useAccount();
const replay = (input: string | Buffer) =>
  runCli(['explain', GROUP, '--request', '-', '--json'], { env: aws().env, input });

function fleet() {
  wirePolicy(aws().account, KEEP_THEN_CPU);
  return [30, 20, 10].map((CPUUtilization) => aws().account.launch({ metrics: { CPUUtilization } }));
}

/** What the bundled function logs when it is asked for one of these. */
async function logLineFor(offered: Instance[]): Promise<string> {
  const directory = path.join(CLI, '..', '..', 'policy');
  const environment = { [SETTINGS_VARIABLE]: JSON.stringify(KEEP_THEN_CPU) };
  const fn = new FunctionProcess({ directory, environment, memorySize: 512 }, aws().env);
  try {
    // On a busy machine a cold call can run out of time.
    for (let attempt = 1; ; attempt++) {
      const line = (await fn.invoke(policyRequest(offered, 1))).logs.at(-1)!;
      if (JSON.parse(line).errors.length === 0 || attempt === 5) return line;
    }
  } finally {
    await fn.stop();
  }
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

  test.each<[string, (line: string) => string]>([
    ['as the function wrote it', (line) => line],
    [
      'from aws logs tail, after an older one',
      (line) =>
        [line.replace('"SCALE_IN"', '"REBALANCE"'), 'END RequestId: 1', line]
          .map((text) => `2030-01-07T09:30:00.000000+00:00 2030/01/07/[7]0a1b ${text}\r\n`)
          .join(''),
    ],
    ['from aws logs filter-log-events', (message) => JSON.stringify({ events: [{ message }] }, undefined, 4)],
    ['from an export of Logs Insights', (line) => JSON.stringify([{ '@message': JSON.parse(line) }], undefined, 4)],
  ])('can be the function\'s own log line, %s', async (_, save) => {
    const [first, second] = fleet();
    const line = await logLineFor([first, second]);
    second.tags = { keep: 'yes' };
    const { answer, request, summary } = JSON.parse((await replay(save(line))).stdout);
    expect({ answer, request }).toEqual({ answer: [first.id], request: policyRequest([first, second], 1) });
    expect(summary).toContainEqual(expect.stringMatching(`^At 20.* the function chose ${second.id}\\.$`));
  });

  test('can be a log line that lists only some of its candidates', async () => {
    const [, , best] = fleet();
    for (let n = 0; n < 40; n++) aws().account.launch({ metrics: { CPUUtilization: 50 } });
    const line = await logLineFor(aws().account.members());
    const { answer, request, summary } = JSON.parse((await replay(line)).stdout);
    expect({ answer, candidates: request.Instances.length }).toEqual({ answer: [best.id], candidates: 43 });
    expect(summary).toContainEqual(expect.stringContaining('names only some of its 43 candidates'));
  });

  test.each<[string, (request: any) => string, RegExp]>([
    ['that is empty', () => '\n', /standard input is empty/],
    ['that is not JSON', () => '{\r\n  "Cause": "SCALE_IN",\r\n}', /line 3: not valid JSON/],
    ['that is some other JSON', () => '{ "InstanceIDs": [] }', /has no list "CapacityToTerminate"/],
    [
      'with a row that cannot be read',
      (request) => JSON.stringify(request).replace('"Capacity":1', '"Capacity":"one"'),
      /entry 1 of CapacityToTerminate/,
    ],
    [
      'that is a part of a log line',
      () => '{ "record": "decision", "cause": "SCALE_IN" }',
      /has no valid "AutoScalingGroupName"/,
    ],
    ['that is a log with no decision', () => '2030-01-07T09:30:00 START RequestId: 1\n', /holds no decision/],
    [
      'for another group',
      (request) => JSON.stringify({ ...request, AutoScalingGroupName: 'web' }),
      /for the group "web"/,
    ],
  ])('%s is refused in one line', async (_, write, cause) => {
    const { status, stdout, stderr } = await replay(write(policyRequest(fleet(), 1)));
    expect({ status, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({
      status: 2,
      stdout: '',
      lines: [expect.stringMatching(cause)],
    });
  });
});
