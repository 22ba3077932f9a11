import { CfnParameter, Duration } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { HookStep } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { ssm, ssmState } from '../stand-in/ssm';
import { AwsError } from '../stand-in/wire';
import { hooked, reportsOf } from './hooked';

const start = useHooks(ssm);
const stop = hooked(() => [HookStep.runCommand(['set -e', 'stop-app'])], { timeout: Duration.hours(3) });

function draining(deployment = stop) {
  const fleet = start(deployment());
  return { fleet, agent: fleet.aws.account.state(ssmState), action: fleet.drain(fleet.aws.account.launch()) };
}

/** Gives the first `times` calls of an operation a fault. */
const faulting = (operation: string, fault, times = 1) => (call) => (call.operation === operation && times-- > 0 ? fault : undefined);

describe('runCommand', () => {
  test('sends the lines as they are, and lets them run past the hour that Systems Manager would allow', async () => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ seconds: 4000 });
    await fleet.settle();
    expect(agent.commands).toMatchObject([{ document: 'AWS-RunShellScript', parameters: { commands: ['set -e', 'stop-app'], executionTimeout: ['10800'] } }]);
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(4000);
  });

  test('fails with the exit status and the end of the output', async () => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ exitStatus: 3, errors: `${'x'.repeat(8000)} disk full\n` });
    await fleet.settle();
    expect(action.result).toBe('ABANDON');
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: expect.stringMatching(/exited with status 3: x+ disk full$/) }]);
    expect(agent.commands).toHaveLength(1);
  });

  test('is stopped at its own timeout', async () => {
    const { fleet, agent } = draining(hooked(() => [HookStep.runCommand(['stop-app'], { timeout: Duration.seconds(30), workingDirectory: '/srv/my app' })]));
    agent.run = () => ({ seconds: 100 });
    await fleet.settle();
    expect(agent.commands[0].parameters.workingDirectory).toEqual(['/srv/my app']);
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: expect.stringContaining('ExecutionTimedOut') }]);
  });

  test('keeps a deploy-time value with quotes and backslashes as it is', async () => {
    const Name = 'a "b" \\n\nc';
    const { fleet, agent } = draining(hooked(({ stack }) => [HookStep.runCommand([`echo ${new CfnParameter(stack, 'Name').valueAsString}`])], { parameters: { Name } }));
    await fleet.settle();
    expect(agent.commands[0].parameters.commands).toEqual([`echo ${Name}`]);
  });

  test('waits for an agent that registers late', async () => {
    const { fleet, agent, action } = draining();
    agent.hasAgent = () => fleet.now > action.startedAt + 90_000;
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 1]);
  });

  test('fails in ten minutes if the agent never takes the command', async () => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ status: 'Pending' });
    await fleet.settle();
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: expect.stringContaining('agent is not connected') }]);
    expect(lengthOf(action)).toBeLessThan(660);
  });
});

describe('a command runs once', () => {
  test.each([
    ['half of the reply to SendCommand arrives, and the list lags', faulting('SendCommand', 'half'), 20],
    ['SendCommand is reset before it takes effect', faulting('SendCommand', 'reset'), 1],
    ['SendCommand fails inside the service', faulting('SendCommand', 'error', 2), 1],
    ['SendCommand is throttled', faulting('SendCommand', 'throttle', 3), 1],
    ['ListCommands is throttled', faulting('ListCommands', 'throttle', 3), 1],
    ['GetCommandInvocation is throttled', faulting('GetCommandInvocation', 'throttle', 3), 1],
    ['the account forbids ListCommands', faulting('ListCommands', 'denied', Infinity), 1],
  ])('when %s', async (_, fault, lagSeconds) => {
    const { fleet, agent, action } = draining();
    agent.lagSeconds = lagSeconds;
    fleet.aws.fault = fault;
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 1]);
  });

  test('when the handler\'s own reply is lost after sending, behind a page of other commands', async () => {
    const { fleet, agent, action } = draining();
    const ours = () => agent.commands.filter(({ comment }) => comment);
    fleet.losesReply = () => {
      if (agent.commands.length !== 1) return false;
      agent.commands.push(...Array.from({ length: 60 }, (_, n) => ({ ...agent.commands[0], id: `other-${n}`, comment: undefined })));
      return true;
    };
    await fleet.settle();
    expect([action.result, ours().length, agent.commands.length]).toEqual(['CONTINUE', 1, 61]);
  });

  test('when the reply is lost and the list cannot be read, even though the step then fails', async () => {
    const { fleet, agent, action } = draining();
    fleet.aws.fault = ({ operation }) => ({ SendCommand: 'half', ListCommands: new AwsError('AccessDeniedException', 'No') })[operation];
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['ABANDON', 1]);
  });

  test('for each step that has it', async () => {
    const { fleet, agent } = draining(hooked(() => [HookStep.runCommand(['sync']), HookStep.runCommand(['sync'])]));
    await fleet.settle();
    expect(agent.commands).toHaveLength(2);
  });
});

describe('runDocument', () => {
  const own = hooked(() => [HookStep.runDocument('Deregister', { parameters: { pool: ['blue'] }, documentVersion: '3' })]);

  test('sends the document\'s version and only its own parameters', async () => {
    const { fleet, agent, action } = draining(own);
    agent.documents.add('Deregister');
    await fleet.settle();
    const { input } = fleet.aws.calls.find(({ operation }) => operation === 'SendCommand')!;
    expect([input.DocumentName, input.DocumentVersion, input.Parameters, action.result]).toEqual(['Deregister', '3', { pool: ['blue'] }, 'CONTINUE']);
  });

  test('fails at once if there is no such document', async () => {
    const { fleet, action } = draining(own);
    await fleet.settle();
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: expect.stringContaining('Deregister: InvalidDocument') }]);
    expect(lengthOf(action)).toBe(0);
  });
});

test('a log upload on an instance with no agent fails in ten minutes, not at the hook\'s timeout', async () => {
  const upload = hooked(({ stack }) => [HookStep.uploadLogs({ bucket: new Bucket(stack, 'Logs'), paths: ['/var/log/app'] })], { timeout: Duration.hours(8) });
  const { fleet, agent, action } = draining(upload);
  agent.hasAgent = () => false;
  await fleet.settle();
  expect(reportsOf(fleet)).toMatchObject([{ step: 'uploadLogs', status: 'failed', detail: expect.stringContaining('agent is not connected') }]);
  expect(lengthOf(action)).toBeGreaterThanOrEqual(600);
  expect(lengthOf(action)).toBeLessThan(660);
});

describe('awaitHttp', () => {
  const ready = hooked(() => [HookStep.awaitHttp({ port: 8080, path: '/ready' })], { launch: true });

  function launching(...results) {
    const fleet = start(ready());
    const agent = fleet.aws.account.state(ssmState);
    agent.run = () => ({ seconds: 20, ...(results.length > 1 ? results.shift() : results[0]) });
    return { fleet, agent, action: fleet.launch(fleet.aws.account.launch()) };
  }

  test('asks again after "not yet" and after a reboot', async () => {
    const { fleet, agent, action } = launching({ exitStatus: 75 }, { exitStatus: 143 }, { status: 'Cancelled' }, { exitStatus: 0 });
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 4]);
  });

  test('abandons an instance that is never ready at the timeout, and logs its last answer', async () => {
    const { fleet, action } = launching({ exitStatus: 75, errors: 'HTTP 503' });
    await fleet.settle();
    expect([action.result, lengthOf(action)]).toEqual(['ABANDON', 900]);
    expect(JSON.stringify(fleet.logs)).toMatch(/127.0.0.1:8080\/ready: [^"]*HTTP 503/);
  });

  test('fails at once on an instance with no curl', async () => {
    const { fleet, agent, action } = launching({ exitStatus: 127, errors: 'curl is not installed on the instance' });
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['ABANDON', 1]);
  });
});

describe('a document of several steps', () => {
  const remote = hooked(() => [HookStep.runDocument('AWS-RunRemoteScript')]);

  test('is followed to its end, whatever other commands do', async () => {
    const { fleet, agent, action } = draining(remote);
    agent.run = () => ({ seconds: 900 });
    fleet.after(60, () => agent.commands.push({ ...agent.commands[0], id: 'other', comment: undefined, result: {} }));
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(900);
  });

  test('fails the step as soon as it fails', async () => {
    const { fleet, agent, action } = draining(remote);
    agent.run = () => ({ exitStatus: 1 });
    await fleet.settle();
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: `command ${agent.commands[0].id} ended as Failed` }]);
    expect(lengthOf(action)).toBeLessThan(60);
  });
});
