import { SHELL_DOCUMENT, type StepSettings } from '../../src/core/step-settings';
import type { BaseFleet } from '../hooks/base-fleet';
import { agentOf, callsTo, COMMAND, failing, fleetWith, lengthOf, stallsIn } from '../hooks/script';
import { endAction } from '../stand-in/lifecycle';
import { deliveredAt } from '../stand-in/ssm';
import { AwsError } from '../stand-in/wire';

const UPLOAD: StepSettings = {
  kind: 'uploadLogs',
  bucket: 'logs',
  region: 'us-east-1',
  prefix: '',
  paths: ['/var/log'],
};
const documentStep = (document: string, rest = {}): any => ({ ...COMMAND, document, parameters: {}, ...rest });
const reportsOf = (fleet: BaseFleet) => fleet.records[0].steps;

/** It abandons on failure, so that the result tells. */
function draining(...steps: StepSettings[]) {
  const fleet = fleetWith({ drain: { steps: steps[0] ? steps : [COMMAND], timeout: 3 * 3600, onFailure: 'ABANDON' } });
  return { fleet, agent: agentOf(fleet), action: fleet.drain(fleet.aws.account.launch()) };
}

/** Gives the first `times` calls of an operation a fault. */
const faulting
  = (operation: string, fault, times = 1) =>
    (call) =>
      call.operation === operation && times-- > 0 ? fault : undefined;

describe('runCommand', () => {
  test('sends the lines as they are, and lets them run past the hour that Systems Manager would allow', async () => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ seconds: 4000 });
    await fleet.settle();
    expect(agent.commands).toMatchObject([
      { document: 'AWS-RunShellScript', parameters: { commands: ['stop-app'], executionTimeout: ['10800'] } },
    ]);
    expect(action.result).toBe('CONTINUE');
    expect(lengthOf(action)).toBeGreaterThanOrEqual(4000);
  });

  test('fails with the exit status and the end of the output', async () => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ exitStatus: 3, errors: `${'x'.repeat(8000)} disk full\n` });
    await fleet.settle();
    expect(action.result).toBe('ABANDON');
    expect(reportsOf(fleet)).toMatchObject([
      { status: 'failed', detail: expect.stringMatching(/exited with status 3: x+ disk full$/) },
    ]);
    expect(agent.commands).toHaveLength(1);
  });

  test('waits for an agent that sleeps for 27 minutes', async () => {
    const { fleet, agent, action } = draining();
    agent.hasAgent = () => fleet.seconds > 27 * 60;
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 1]);
  });

  test.each([
    ['throttling before it is sent', 0, 'throttle'],
    ['throttling while it runs', 600, 'throttle'],
    ['failures of the service before it is sent', 0, 'error'],
    ['failures of the service while it runs', 600, 'error'],
    ['denials before it is sent', 0, 'denied'],
    ['denials while it runs', 600, 'denied'],
  ])('of two hours outlasts 40 minutes of %s', async (_, from, fault) => {
    const { fleet, agent, action } = draining();
    agent.run = () => ({ seconds: 7200 });
    await fleet.run(from, () => from === 0);
    failing(fleet, /Command|InstanceInformation/, fault, 2400);
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 1]);
    expect(lengthOf(action)).toBeGreaterThanOrEqual(7200);
  });

  test('reads only the latest of an instance\'s 8,640 commands', async () => {
    const { fleet, agent, action } = draining();
    const earlier = { instanceId: action.instance.id, document: SHELL_DOCUMENT, parameters: {}, result: {} };
    for (let n = 8640; n > 0; n--) agent.commands.push({ ...earlier, id: `old-${n}`, sentAt: fleet.now - n * 300_000 });
    await fleet.settle();
    expect([action.result, callsTo(fleet, 'ListCommands').length]).toEqual(['CONTINUE', 1]);
  });

  test('reads at most four pages of an instance that is sent many commands a second', async () => {
    const { fleet, agent, action } = draining();
    const earlier = { instanceId: action.instance.id, document: SHELL_DOCUMENT, parameters: {}, result: {} };
    for (let n = 0; n < 1000; n++) agent.commands.push({ ...earlier, id: `old-${n}`, sentAt: fleet.now - 5000 });
    await fleet.settle();
    expect([action.result, callsTo(fleet, 'ListCommands').length]).toEqual(['CONTINUE', 4]);
  });
});

describe.each([['runCommand', COMMAND], ['uploadLogs', UPLOAD]])('%s with no agent', (_, step) => {
  test.each([
    ['to send to', { hasAgent: () => false }, []],
    ['to take it', { run: () => ({ status: 'Pending' }) }, [expect.any(Number)]],
  ])('%s is reported as a stall, and fails after 35 minutes', async (_how, agentFault, cancelledAt) => {
    const { fleet, agent, action } = draining(step);
    Object.assign(agent, agentFault);
    expect(await stallsIn(fleet, 3)).toEqual([false, true, true]);
    await fleet.settle();
    expect(reportsOf(fleet)).toMatchObject([{ status: 'failed', detail: expect.stringContaining('not connected') }]);
    expect(Math.floor(lengthOf(action) / 60)).toBe(35);
    expect(agent.commands.map((command) => command.cancelledAt)).toEqual(cancelledAt);
  });

  test('for a while, in which the command reads as in progress, is a stall but no failure', async () => {
    const { fleet, agent, action } = draining(step);
    agent.run = () => ({ awaySeconds: 2400, seconds: 1800 });
    expect(await stallsIn(fleet, 11)).toEqual([false, ...Array(8).fill(true), false, false]);
    await fleet.settle();
    expect(action.result).toBe('CONTINUE');
  });
});

describe.each([
  ['runCommand', COMMAND],
  ['uploadLogs', UPLOAD],
])('%s never reaches an agent that is away', (_, step) => {
  function awayFor(awaySeconds: number) {
    const given = draining(step);
    given.agent.run = () => ({ awaySeconds });
    return { ...given, endByHand: () => endAction(given.fleet.aws, given.action, 'CONTINUE') };
  }

  test('once the hook has given up, which cancels it before it lets the instance go', async () => {
    const { fleet, agent, action } = awayFor(3 * 3600 + 60);
    await fleet.settle();
    expect(agent.commands.map(deliveredAt)).toEqual([Infinity]);
    const operations = fleet.aws.calls.map(({ operation }) => operation);
    expect(operations.indexOf('CancelCommand')).toBeLessThan(operations.indexOf('CompleteLifecycleAction'));
    expect(action.endedBy).toBe('completion');
  });

  test('once the action has ended elsewhere, though cancelling is throttled at first', async () => {
    const { fleet, agent, endByHand } = awayFor(900);
    fleet.after(100, endByHand);
    failing(fleet, /^CancelCommand/, 'throttle', 400);
    await fleet.settle();
    expect(agent.commands.map(deliveredAt)).toEqual([Infinity]);
    expect(fleet.records).toHaveLength(1);
  });

  test('once the action has ended elsewhere, though the hook never learnt the command\'s id', async () => {
    const { fleet, agent, endByHand } = awayFor(900);
    fleet.aws.fault = ({ operation }) => {
      if (operation === 'SendCommand') return 'half';
      return operation === 'ListCommands' && fleet.seconds > 1 && fleet.seconds < 200 ? 'error' : undefined;
    };
    fleet.after(10, endByHand);
    await fleet.settle();
    expect(agent.commands.map(deliveredAt)).toEqual([Infinity]);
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
      agent.commands.push(
        ...Array.from({ length: 60 }, (_, n) => ({ ...agent.commands[0], id: `other-${n}`, comment: undefined })),
      );
      return true;
    };
    await fleet.settle();
    expect([action.result, ours().length, agent.commands.length]).toEqual(['CONTINUE', 1, 61]);
  });

  test('when the reply is lost and the list cannot be read, even though the step then times out', async () => {
    const { fleet, agent, action } = draining();
    fleet.aws.fault = ({ operation }) =>
      ({ SendCommand: 'half', ListCommands: new AwsError('AccessDeniedException', 'No') })[operation];
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['ABANDON', 1]);
  });

  test('for each step that has it', async () => {
    const { fleet, agent } = draining(COMMAND, COMMAND);
    await fleet.settle();
    expect(agent.commands).toHaveLength(2);
  });
});

describe('runDocument', () => {
  const own = documentStep('Deregister', { parameters: { pool: ['blue'] }, documentVersion: '3' });

  test('sends the document\'s version and only its own parameters', async () => {
    const { fleet, agent, action } = draining(own);
    agent.documents.add('Deregister');
    await fleet.settle();
    const { input } = fleet.aws.calls.find(({ operation }) => operation === 'SendCommand')!;
    expect([input.DocumentName, input.DocumentVersion, input.Parameters, action.result]).toEqual([
      'Deregister',
      '3',
      { pool: ['blue'] },
      'CONTINUE',
    ]);
  });

  test('fails at once if there is no such document', async () => {
    const { fleet, action } = draining(own);
    await fleet.settle();
    expect(reportsOf(fleet)).toMatchObject([
      { status: 'failed', detail: expect.stringContaining('Deregister: InvalidDocument') },
    ]);
    expect(lengthOf(action)).toBe(0);
  });
});

describe('awaitHttp', () => {
  function launching(...results) {
    const fleet = fleetWith({ launch: { steps: [{ kind: 'awaitHttp', port: 8080, path: '/ready' }] } });
    const agent = agentOf(fleet);
    agent.run = () => ({ seconds: 20, ...(results.length > 1 ? results.shift() : results[0]) });
    return { fleet, agent, action: fleet.launch(fleet.aws.account.launch()) };
  }

  test('asks again after "not yet" and after a reboot', async () => {
    const { fleet, agent, action } = launching(
      { exitStatus: 75 },
      { exitStatus: 143 },
      { status: 'Cancelled' },
      { exitStatus: 0 },
    );
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 4]);
  });

  test('abandons an instance that is never ready at the timeout, and logs its last answer', async () => {
    const { fleet, action } = launching({ exitStatus: 75, errors: 'HTTP 503' });
    await fleet.settle();
    expect([action.result, lengthOf(action)]).toEqual(['ABANDON', 900]);
    expect(JSON.stringify(fleet.logs)).toMatch(/127.0.0.1:8080\/ready: [^"]*HTTP 503/);
  });

  test('asks again when a probe sticks in progress, and no probe lives longer than 90 seconds', async () => {
    const { fleet, agent, action } = launching({ status: 'InProgress' }, { exitStatus: 0 });
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['CONTINUE', 2]);
    expect(agent.commands[0]).toMatchObject({ timeoutSeconds: 30, parameters: { executionTimeout: ['60'] } });
  });

  test.each([
    ['no probe is answered', { awaySeconds: Infinity }, true],
    ['all say "not yet"', { exitStatus: 75 }, false],
  ])('when %s, whether it is a stall', async (_, result, stalled) => {
    expect(await stallsIn(launching(result).fleet, 2)).toEqual([false, stalled]);
  });

  test('fails at once on an instance with no curl', async () => {
    const { fleet, agent, action } = launching({ exitStatus: 127, errors: 'curl is not installed on the instance' });
    await fleet.settle();
    expect([action.result, agent.commands.length]).toEqual(['ABANDON', 1]);
  });
});

describe('a document of several steps', () => {
  const remote = documentStep('AWS-RunRemoteScript');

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
    expect(reportsOf(fleet)).toMatchObject([
      { status: 'failed', detail: `command ${agent.commands[0].id} ended as Failed` },
    ]);
    expect(lengthOf(action)).toBeLessThan(60);
  });
});
