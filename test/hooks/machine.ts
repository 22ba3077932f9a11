/** Runs the few kinds of state that a hook's machine has, on a virtual clock. moto checks the same definition. */
import type { Execution } from '../stand-in/step-functions';
import type { VirtualClock } from '../support/clock';

function at(path: string, data: any) {
  const value = path.split('.').slice(1).reduce((part, name) => part?.[name], data);
  if (value === undefined) throw new Error(`The path ${path} is not in ${JSON.stringify(data)}`);
  return value;
}

/** Gives nothing if the function failed. */
type Invoke = (arn: string, input: any) => Promise<any>;

/** Runs an execution until it ends or is stopped. */
export async function runMachine(definition: any, execution: Execution, clock: VirtualClock, invoke: Invoke) {
  const isRunning = () => execution.status === 'RUNNING';
  let data = execution.state ?? JSON.parse(execution.input);
  execution.historyEvents = 2;

  const runTask = async ({
    Resource,
    Retry: [{ IntervalSeconds, BackoffRate, MaxDelaySeconds, MaxAttempts }],
  }: any) => {
    for (let retries = 0; isRunning(); retries++) {
      execution.historyEvents! += 3;
      const output = await invoke(Resource, data);
      if (output) return void (isRunning() && (execution.state = data = output));
      if (retries === MaxAttempts) return void (execution.status = 'FAILED');
      await clock.sleep(Math.min(IntervalSeconds * BackoffRate ** retries, MaxDelaySeconds));
    }
  };

  for (let state = definition.States[definition.StartAt]; isRunning();) {
    let next = state.Next;
    execution.historyEvents += 2;
    if (state.Type === 'Succeed') {
      execution.status = 'SUCCEEDED';
    } else if (state.Type === 'Choice') {
      next = state.Choices.find((one: any) => at(one.Variable, data) === one.BooleanEquals)?.Next ?? state.Default;
    } else if (state.Type === 'Wait') {
      const seconds = at(state.SecondsPath, data);
      if (!Number.isInteger(seconds) || seconds < 0) throw new Error(`Step Functions cannot wait ${seconds} seconds`);
      await clock.sleep(seconds);
    } else {
      await runTask(state);
    }
    state = definition.States[next];
  }
}
