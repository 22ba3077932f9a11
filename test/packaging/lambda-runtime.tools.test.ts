/** The policy bundle under Lambda's own Node.js runtime client, which talks to a loopback mock of the runtime API. */
import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import { json, text } from 'node:stream/consumers';
import { Preference, Protection, Signal } from '../../src';
import { METRIC_NAMESPACE } from '../../src/core/names';
import { deployPolicy, useStandIn } from '../policy/harness';
import { policyRequest } from '../stand-in/request';
import { ROOT, run } from './shell';

const aws = useStandIn();
const INVOCATION = '/2018-06-01/runtime/invocation';

test('the policy answers a cold and a warm call, and its metrics reach the log unwrapped', async () => {
  const { deployment, fn } = deployPolicy({
    protect: [Protection.tagged('keep')],
    prefer: [Preference.lowest(Signal.cpuUtilization())],
  });
  const { Handler, Runtime, MemorySize } = deployment.properties(fn.logicalId);
  expect(Runtime).toBe(`nodejs${parseInt(process.versions.node)}.x`);
  const fleet = [5, 10, 90].map((CPUUtilization) => aws().account.launch({ metrics: { CPUUtilization } }));

  const api = http.createServer();
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const requests = on(api, 'request');
  const client = (await run(ROOT, ['sh', '-c', 'command -v aws-lambda-ric'])).stdout.trim();
  const runtime = spawn(process.execPath, [client], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: {
      ...fn.environment,
      ...aws().env,
      PATH: process.env.PATH,
      _HANDLER: Handler,
      LAMBDA_TASK_ROOT: fn.directory,
      AWS_LAMBDA_RUNTIME_API: `127.0.0.1:${(api.address() as AddressInfo).port}`,
      AWS_LAMBDA_FUNCTION_NAME: fn.logicalId,
      AWS_LAMBDA_FUNCTION_VERSION: '1',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      AWS_LAMBDA_LOG_GROUP_NAME: 'group',
      AWS_LAMBDA_LOG_STREAM_NAME: 'stream',
    },
  });
  const log = text(runtime.stdout);

  async function invoke(id: string) {
    const [poll, event] = (await requests.next()).value;
    expect(poll.url).toBe(`${INVOCATION}/next`);
    event.writeHead(200, {
      'Content-Type': 'application/json',
      'Lambda-Runtime-Aws-Request-Id': id,
      'Lambda-Runtime-Deadline-Ms': Date.now() + 3000,
      'Lambda-Runtime-Invoked-Function-Arn': deployment.resolve({ 'Fn::GetAtt': [fn.logicalId, 'Arn'] }),
    }).end(JSON.stringify(policyRequest(fleet, 1)));
    const [outcome, receipt] = (await requests.next()).value;
    const body = await json(outcome);
    receipt.writeHead(202).end();
    return [outcome.url, body];
  }

  try {
    expect(await invoke('cold')).toEqual([`${INVOCATION}/cold/response`, { InstanceIDs: [fleet[0].id] }]);
    fleet[0].tags.keep = 'true';
    expect(await invoke('warm')).toEqual([`${INVOCATION}/warm/response`, { InstanceIDs: [fleet[1].id] }]);
  } finally {
    runtime.kill();
    api.close().closeAllConnections();
  }
  const namespaces = (await log).trim().split('\n').map((line) => JSON.parse(line)._aws.CloudWatchMetrics[0].Namespace);
  expect(namespaces).toEqual([METRIC_NAMESPACE, METRIC_NAMESPACE]);
});
