import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import type { PolicySettings } from '../../src/core/policy-settings';
import { GROUP } from '../stand-in/account';
import { createLeaseTable, KEY_PREFIX, setLease } from '../stand-in/dynamodb';
import { ecs, ecsState } from '../stand-in/ecs';
import { functionsState } from '../stand-in/lambda-invoke';
import { functionArn } from '../stand-in/lambda-reads';
import { beginTransition, lifecycleState } from '../stand-in/lifecycle';
import { policyRequest } from '../stand-in/request';
import { addTargetTracking } from '../stand-in/scaling';
import { CPU, KEEP_THEN_CPU, LEAST_CPU, setCallMetrics, wireHook, wirePolicy } from './accounts';
import { MANUAL, useAccount } from './harness';
import { runCli } from './run-cli';

const { aws, cli, json } = useAccount(runCli, ecs);
const launch = (cpu: number, more = {}) => aws().account.launch({ metrics: { CPUUtilization: cpu }, ...more });
const EXAMPLE = /```text\n([^`]*)```/.exec(MANUAL)![1];
const KEEP = { tags: { keep: 'yes' } };

describe('explain, under deployed rules', () => {
  test('prints the example in the manual', async () => {
    wirePolicy(aws().account, KEEP_THEN_CPU);
    launch(1, KEEP);
    launch(80.123456);
    launch(20);
    launch(0, { protectedFromScaleIn: true });
    wireHook(aws().account);
    aws().account.state(lifecycleState).hooks[0].HeartbeatTimeout = 3600;
    beginTransition(aws(), launch(0), 'terminate')[0].startedAt -= 12 * 60_000;
    addTargetTracking(aws().account, 'cpu');
    setCallMetrics(aws().account, {});
    launch(0, { zone: 'us-east-1b', metrics: {} });
    aws().account.group().fields.DesiredCapacity = 4;

    expect(await cli('explain', GROUP)).toEqual({ status: 0, stderr: '', stdout: EXAMPLE });
  });

  test('exits with 1 when the rules hold everyone, and follows the cause', async () => {
    wirePolicy(aws().account, { ...KEEP_THEN_CPU, protect: [{ ...KEEP_THEN_CPU.protect[0], causes: ['SCALE_IN'] }] });
    const [idle] = [launch(1, KEEP), launch(2, KEEP)];
    expect(await json('explain', GROUP)).toMatchObject({ status: 1, result: 'held', answer: [] });
    expect(await json('explain', GROUP, '--cause', 'instance-refresh')).toMatchObject({
      status: 0,
      answer: [idle.id],
      rules: ['protect: tagged keep (not for INSTANCE_REFRESH)', 'prefer: lowest CPUUtilization'],
    });
  });

  test('asks for what is above the desired capacity, from the purchase option that keeps the ratio and then the fullest zone', async () => {
    wirePolicy(aws().account, KEEP_THEN_CPU);
    const spot = [launch(3, { market: 'spot' }), launch(4, { market: 'spot' }), launch(5, { market: 'spot' })];
    launch(1);
    launch(1, { market: 'spot', zone: 'us-east-1b' });
    const InstancesDistribution = { OnDemandBaseCapacity: 1, OnDemandPercentageAboveBaseCapacity: 0 };
    Object.assign(aws().account.group().fields, {
      DesiredCapacity: 3,
      MixedInstancesPolicy: { InstancesDistribution },
    });
    expect(await json('explain', GROUP)).toMatchObject({
      request: policyRequest(spot, 2),
      answer: [spot[0].id, spot[1].id],
    });
  });

  test('does not promise a termination that scale-in protection or a suspended process rules out', async () => {
    wirePolicy(aws().account, KEEP_THEN_CPU);
    launch(1);
    launch(1, { protectedFromScaleIn: true });
    expect(await cli('explain', GROUP, '--count', '2')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('can offer only 1 of the 2'),
    });
    aws().account.group().fields.SuspendedProcesses = [{ ProcessName: 'Terminate' }];
    expect(await cli('explain', GROUP)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('Terminate process is suspended'),
    });
  });

  test('names the permission that a signal lacks in one line, and still shows the rest', async () => {
    wirePolicy(aws().account, KEEP_THEN_CPU);
    launch(1, KEEP);
    aws().fault = ({ service }) => (service === 'cloudwatch' ? 'denied' : undefined);
    const { status, stdout, stderr } = await cli('explain', GROUP);
    expect(status).toBe(3);
    expect(stderr).toMatch(/^error: CPUUtilization: No permission for cloudwatch:GetMetricData .* Allow it.*\n$/m);
    expect(stdout).toMatch(/yes +unavailable +protected/);
  });

  test('refuses rules from a later release rather than explain a part of them', async () => {
    wirePolicy(aws().account, { ...KEEP_THEN_CPU, signals: [{ kind: 'queueDepth' }, CPU] } as any);
    launch(1);
    expect(await cli('explain', GROUP)).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/^.*could be read/),
      stderr: expect.stringMatching(/^error: .*"queueDepth".*release/),
    });
  });

  test('reads all of a group too large for one call of the function, and lists a few of each verdict', async () => {
    wirePolicy(aws().account, KEEP_THEN_CPU);
    const fleet = Array.from({ length: 9100 }, (_, n) => launch(n / 100, n < 9098 ? KEEP : {}));
    const { status, stdout } = await cli('explain', GROUP, '--count', '1');
    expect(status).toBe(0);
    expect(stdout).toMatch(/9,098 +protected +tagged keep/);
    expect(stdout).toContain(`Would go: ${fleet[9098].id}.`);
    expect(stdout.split('\n').length).toBeLessThan(45);
    expect(aws().calls.filter(({ service }) => service === 'ec2').length).toBeLessThan(50);
  });

  test('asks EC2 about one instance of a large group whose rules need nothing else from it', async () => {
    wirePolicy(aws().account, LEAST_CPU);
    for (let n = 0; n < 1001; n++) launch(n, { market: 'spot' });
    const { status, instances } = await json('explain', GROUP);
    expect({ status, markets: new Set(instances.map(({ market }: any) => market)) }).toEqual({
      status: 0,
      markets: new Set(['spot']),
    });
    expect(aws().calls.filter(({ service }) => service === 'ec2')).toMatchObject([
      { input: { InstanceId: [expect.any(String)] } },
    ]);
  });

  test('counts the tasks only of those ECS hosts that could be idle', async () => {
    const { account } = aws();
    const signals = [{ kind: 'ecsTasks', cluster: 'workers' } as const];
    wirePolicy(account, { signals, protect: [{ test: 'above', signal: 0, limit: 0 }], prefer: [] });
    account.state(ecsState).services.set('agent', 'DAEMON');
    for (let n = 0; n < 200; n++) account.state(ecsState).register(launch(0).id, 'agent', 'web');
    const { instanceId } = account.state(ecsState).register(launch(0).id, 'agent');
    expect(await json('explain', GROUP)).toMatchObject({ status: 0, answer: [instanceId] });
    expect(aws().calls.filter(({ operation }) => operation === 'ListTasks').length).toBeLessThan(50);
  });

  test('reads leases and ECS tasks, daemons left out', async () => {
    const { account } = aws();
    wirePolicy(account, {
      signals: [{ kind: 'leases', table: 'leases', keyPrefix: KEY_PREFIX }, { kind: 'ecsTasks', cluster: 'workers' }],
      protect: [{ test: 'above', signal: 0, limit: 0 }],
      prefer: [{ order: 'lowest', signal: 1 }],
    });
    const [leased, busy, idle] = [launch(0), launch(0), launch(0)];
    await createLeaseTable(account, 'leases');
    await setLease(account, 'leases', leased.id);
    account.state(ecsState).services.set('agent', 'DAEMON');
    account.state(ecsState).register(busy.id, 'agent', 'web');
    account.state(ecsState).register(idle.id, 'agent');
    expect((await json('explain', GROUP)).instances).toMatchObject([
      { id: idle.id, verdict: 'chosen', facts: { leases: 0, 'ECS tasks': 0 } },
      { id: busy.id, verdict: 'not-needed', facts: { leases: 0, 'ECS tasks': 1 } },
      { id: leased.id, verdict: 'protected', facts: { leases: 1, 'ECS tasks': 0 } },
    ]);
  });
});

describe('explain, where a fact takes more than a read of AWS', () => {
  const heldBy = (signal: any): PolicySettings => ({
    signals: [signal, CPU],
    protect: [{ test: 'above', signal: 0, limit: 0 }],
    prefer: [{ order: 'lowest', signal: 1 }],
  });

  test('calls no instance without --http, and says what the other rules would do', async () => {
    let calls = 0;
    const server = http.createServer((_, response) => response.end(String(++calls))).listen(0, '127.0.0.1');
    await new Promise((resolve) => server.on('listening', resolve));
    try {
      wirePolicy(aws().account, heldBy({ kind: 'http', port: (server.address() as AddressInfo).port, path: '/busy' }));
      const { id } = launch(1);
      const unread = await json('explain', GROUP);
      expect(unread).toMatchObject({
        status: 3,
        result: 'unknown',
        answer: null,
        errors: [expect.stringContaining('--http')],
      });
      expect(unread.summary.join(' ')).toContain(`By the other rules alone: First in line: ${id}`);
      expect(calls).toBe(0);
      expect(await json('explain', GROUP, '--http')).toMatchObject({
        status: 1,
        answer: [],
        instances: [{ verdict: 'protected' }],
      });
      expect(calls).toBe(1);
    } finally {
      server.close();
    }
  });

  test('runs the function behind a signal only with --invoke', async () => {
    wirePolicy(aws().account, heldBy({ kind: 'function', arn: functionArn('busy') }));
    const [busy, idle] = [launch(1), launch(2)];
    aws().account.state(functionsState).set('busy', () => ({ values: { [busy.id]: 1, [idle.id]: 0 } }));
    expect(await json('explain', GROUP)).toMatchObject({ status: 3, errors: [expect.stringContaining('--invoke')] });
    expect(aws().actions).not.toContain('lambda:InvokeFunction');
    expect(await json('explain', GROUP, '--invoke')).toMatchObject({ status: 0, answer: [idle.id] });
  });

  test('runs a handler of the user\'s own only with --invoke, and tells which of its ids count', async () => {
    wirePolicy(aws().account);
    const [first, second, shielded] = [launch(1), launch(2), launch(3, { protectedFromScaleIn: true })];
    aws().account.state(functionsState).set('policy', () => ({ InstanceIDs: [second.id, shielded.id] }));
    const untried = await cli('explain', GROUP);
    expect(untried).toMatchObject({ status: 3, stderr: expect.stringContaining('--invoke') });
    expect(untried.stdout).not.toContain('a-secret');
    expect(aws().actions).not.toContain('lambda:InvokeFunction');

    const { status, instances, summary } = await json('explain', GROUP, '--invoke');
    expect(status).toBe(0);
    expect(instances.map(({ id, verdict }: any) => [id, verdict])).toEqual([
      [second.id, 'chosen'],
      [first.id, 'not-named'],
      [shielded.id, 'not-offered'],
    ]);
    expect(summary.at(-1)).toMatch(new RegExp(`to no effect.*${shielded.id}`));
  });

  test('says that nobody goes when the user\'s handler misspells its answer', async () => {
    wirePolicy(aws().account);
    const { id } = launch(1);
    aws().account.state(functionsState).set('policy', () => ({ InstanceIds: [id] }));
    expect(await cli('explain', GROUP, '--invoke')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('did not answer { "InstanceIDs"'),
    });
  });
});
