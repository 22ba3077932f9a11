/** Single turns of the engine, on scripted ports, at moments that the state machine would seldom choose. */
import { advance } from '../../lambda/hooks/advance';
import { newRun } from '../../lambda/hooks/run';

const PLAN: any = { steps: [{ kind: 'invoke', arn: 'check' }], timeout: 7200, onFailure: 'ABANDON' };
const WAITING = { status: 'waiting', detail: 'busy', retryAfter: 60 };

function start(action = {}) {
  let now = 0;
  let run = newRun({
    action: { groupName: 'workers', hookName: 'ready', instanceId: 'i-1', transition: 'launch', ...action },
    startedAt: now,
    token: 'token',
  });
  const ports = {
    now: () => now,
    heartbeat: jest.fn().mockResolvedValue(true),
    complete: jest.fn().mockResolvedValue(true),
    lifecycleState: jest.fn().mockResolvedValue('Pending:Wait'),
    instance: jest.fn().mockResolvedValue({ state: 'running' }),
    runStep: jest.fn().mockResolvedValue(WAITING),
    cancelStep: jest.fn().mockResolvedValue(undefined),
    note: jest.fn(),
    stalled: jest.fn(),
    record: jest.fn(),
  };
  const turnsAt = async (...seconds: number[]) => {
    for (const second of seconds) {
      now = second * 1000;
      run = await advance(run, PLAN, ports);
    }
    return run;
  };
  return { ports, turnsAt };
}

test('a step that asks to be called by a time that has passed keeps its ordinary pace', async () => {
  const { ports, turnsAt } = start();
  ports.runStep.mockResolvedValue({ ...WAITING, callBy: 5000 });
  await turnsAt(10, 11, 12);
  expect(ports.runStep).toHaveBeenCalledTimes(1);
});

test('a step that fails at the time that it asked for backs off like any other', async () => {
  const { ports, turnsAt } = start();
  ports.runStep.mockResolvedValueOnce({ ...WAITING, callBy: 10_000 }).mockRejectedValue(new Error('down'));
  await turnsAt(0, 10, 11, 12);
  expect(ports.runStep).toHaveBeenCalledTimes(2);
});

test('an error that the step recovered from does not count towards a later stall', async () => {
  const { ports, turnsAt } = start();
  ports.runStep.mockRejectedValueOnce(new Error('down'));
  await turnsAt(0, 30);
  ports.runStep.mockRejectedValue(new Error('down again'));
  await turnsAt(600, 630, 660);
  expect(ports.stalled).not.toHaveBeenCalled();
  await turnsAt(900);
  expect(ports.stalled).toHaveBeenCalledTimes(1);
});

test('a run that gives up on cancelling a step reports a stall until it ends, and not as it ends', async () => {
  const { ports, turnsAt } = start();
  await turnsAt(0);
  ports.heartbeat.mockResolvedValue(false);
  ports.lifecycleState.mockResolvedValue('InService');
  ports.cancelStep.mockRejectedValue(new Error('down'));
  expect(await turnsAt(100, 200, 400)).toMatchObject({ done: false });
  expect(ports.stalled).toHaveBeenCalledTimes(1);
  expect(await turnsAt(700)).toMatchObject({ done: true });
  expect(ports.stalled).toHaveBeenCalledTimes(1);
});

test('a run that has ended does nothing more', async () => {
  const { ports, turnsAt } = start();
  ports.runStep.mockResolvedValue({ status: 'done' });
  expect(await turnsAt(0, 1)).toMatchObject({ done: true });
  expect(await turnsAt(2)).toMatchObject({ done: true });
  for (const port of [ports.runStep, ports.complete, ports.record]) expect(port).toHaveBeenCalledTimes(1);
});

test.each([
  ['WarmPool', 'Warmed:Pending:Wait', false],
  ['WarmPool', 'Pending:Wait', true],
  ['AutoScalingGroup', 'Pending:Wait', false],
  ['AutoScalingGroup', 'Warmed:Pending:Wait', true],
])('while heartbeats fail, a launch into %s whose instance is in %s is over: %s', async (destination, state, done) => {
  const { ports, turnsAt } = start({ destination });
  await turnsAt(0);
  ports.heartbeat.mockRejectedValue(new Error('down'));
  ports.lifecycleState.mockResolvedValue(state);
  expect(await turnsAt(100)).toMatchObject({ done });
});
