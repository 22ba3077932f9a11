/**
 * moto, not our own interpreter, runs the synthesized machine here. Each of its Lambda calls reaches the real bundle.
 */
import {
  CreateStateMachineCommand,
  DescribeExecutionCommand,
  GetExecutionHistoryCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import pRetry from 'p-retry';
import { configFromEnvironment } from '../../lambda/aws/environment';
import { lightClient } from '../../lambda/aws/light-client';
import { executionsOf } from '../../lambda/hooks/executions';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { StandIn } from '../stand-in/server';
import { startMoto, type Moto } from '../support/moto';
import { lifecycleEvent } from './events';
import { script } from './script';
import { deploying, useScriptedHooks } from './scripted';

const start = useScriptedHooks();
let lambda: StandIn;
let moto: Moto;

beforeAll(async () => {
  lambda = await StandIn.start(lambdaInvoke);
  // moto sends a task's Lambda call to this port on its own host.
  moto = await startMoto({ MOTO_PORT: new URL(lambda.url).port });
  const body = JSON.stringify({ stepfunctions: { execute_state_machine: true } });
  await fetch(`${moto.url}/moto-api/config`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
});

afterAll(async () => {
  await moto.stop();
  await lambda.stop();
});

test('moto runs the machine to its end, through its waits, and retries a failed turn', async () => {
  const deployment = deploying({ drain: ['work', 'tidy'] })();
  const fleet = start(deployment);
  let looks = 0;
  fleet.aws.account
    .state(functionsState)
    .set('work', () => ({ status: ++looks < 3 ? 'waiting' : 'done', retryAfterSeconds: looks }));
  const tidy = script(fleet, 'tidy');
  const action = fleet.drain(fleet.aws.account.launch(), { lost: true });
  await fleet.send(lifecycleEvent(action));

  const advance = deployment.id('AWS::Lambda::Function', /Advance/);
  let invocations = 0;
  lambda.account.state(functionsState).set(advance, (run) => {
    if (++invocations === 2) throw new Error('Runtime exited');
    fleet.now += run.waitSeconds * 1000;
    return fleet.invoke(advance, run);
  });

  const client = new SFNClient({ endpoint: moto.url });
  const { DefinitionString: definition, RoleArn: roleArn } = deployment.properties(
    deployment.id('AWS::StepFunctions::StateMachine'),
  );
  const { stateMachineArn } = await client.send(new CreateStateMachineCommand({ name: 'drain', definition, roleArn }));
  const [{ name, input }] = fleet.executions;
  const { executionArn } = await client.send(new StartExecutionCommand({ stateMachineArn, name, input }));
  const status = await pRetry(async () => {
    const execution = await client.send(new DescribeExecutionCommand({ executionArn }));
    if (execution.status === 'RUNNING') throw new Error('Still running');
    return execution.status;
  }, { retries: 100, factor: 1, minTimeout: 400 });

  expect([status, action.result, action.endedBy, tidy.length]).toEqual(['SUCCEEDED', 'CONTINUE', 'completion', 1]);
  const events = (await client.send(new GetExecutionHistoryCommand({ executionArn, maxResults: 1000 }))).events!;
  const waits = events
    .filter(({ type }) => type === 'WaitStateExited')
    .map((event) => JSON.parse(event.stateExitedEventDetails!.output!).waitSeconds);
  expect(waits).toEqual([1, 2, 0, 0]);
  // The 48-hour test counts in the same way: nine events a turn, three a retry, and two for the execution.
  expect(events).toHaveLength(5 * 9 + 3 + 2);

  // A Spot warning's hand-over and the CLI read a run's state from such a history.
  const send = lightClient({ ...configFromEnvironment(), endpoint: moto.url }, AbortSignal.timeout(30_000));
  const { run: last } = await executionsOf(send, stateMachineArn!).latestState(name);
  expect(last).toMatchObject({ phase: 'ended', turns: 5 });
});
