/** `stored-runs.json` has states that the first release's own bundles wrote, with the commands that they had sent. */
import { SHELL_DOCUMENT } from '../../src/core/step-settings';
import { lambdaInvoke } from '../stand-in/lambda-invoke';
import { ssm } from '../stand-in/ssm';
import { MemoryFleet } from './memory';
import { agentOf, COMMAND, planOf, runsOf, script } from './script';
import storedRuns from './stored-runs.json';

test.each<any>(storedRuns)('an execution of the first release that $name goes on', async (stored) => {
  const { hookName, instanceId, transition } = stored.state.action;
  const fleet = new MemoryFleet([lambdaInvoke, ssm], stored.storedAt);
  fleet.addHook(transition, stored.state.plan ?? planOf({ steps: [COMMAND, 'work'] }), { hookName });
  const work = script(fleet, 'work', 30);
  const agent = agentOf(fleet);
  const sent = { instanceId, document: SHELL_DOCUMENT, parameters: {}, result: { seconds: 20 } };
  agent.commands.push(...stored.commands.map((command: any) => ({ ...sent, ...command })));
  const action = fleet[transition === 'launch' ? 'launch' : 'drain'](fleet.aws.account.launch(), { lost: true });
  const execution = fleet.addExecution(transition, `${instanceId}-1`, stored.state);
  fleet.start(0, () => fleet.execute(execution));
  await fleet.settle(300);

  expect([action.result, action.endedBy, fleet.executions.length]).toEqual(['CONTINUE', 'completion', 1]);
  expect([agent.commands.length, runsOf(work)]).toEqual([1, stored.state.verdict ? 0 : 1]);
  expect(work.filter(({ runId }) => runId !== `${stored.state.id}-1`)).toEqual([]);
  expect(fleet.records).toMatchObject([{ completed: true, steps: [{ status: 'done' }, { status: 'done' }] }]);
});
