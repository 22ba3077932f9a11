/** Runs the few kinds of state that a hook's machine has, on a virtual clock. moto checks the same definition independently. */

export interface Progress {
  /** How many events Step Functions would have put in the history. */
  historyEvents: number;
  data: any;
}

function at(path: string, data: any) {
  const value = path.split('.').slice(1).reduce((part, name) => part?.[name], data);
  if (value === undefined) throw new Error(`The path ${path} is not in ${JSON.stringify(data)}`);
  return value;
}

/** Yields the seconds of each wait, and returns the execution's status. `invoke` gives nothing if the function failed. */
export async function* runMachine(definition: any, progress: Progress, invoke: (arn: string, input: any) => Promise<any>): AsyncGenerator<number, string> {
  progress.historyEvents = 2;
  for (let state = definition.States[definition.StartAt]; ;) {
    let next = state.Next;
    progress.historyEvents += 2;
    if (state.Type === 'Succeed') return 'SUCCEEDED';
    if (state.Type === 'Choice') {
      next = state.Choices.find((choice: any) => at(choice.Variable, progress.data) === choice.BooleanEquals)?.Next ?? state.Default;
    } else if (state.Type === 'Wait') {
      const seconds = at(state.SecondsPath, progress.data);
      if (!Number.isInteger(seconds) || seconds < 0) throw new Error(`Step Functions cannot wait ${seconds} seconds`);
      yield seconds;
    } else {
      const [{ IntervalSeconds, BackoffRate, MaxDelaySeconds, MaxAttempts }] = state.Retry;
      let output;
      for (let retries = 0; !output; retries++) {
        if (retries > MaxAttempts) return 'FAILED';
        if (retries > 0) yield Math.min(IntervalSeconds * BackoffRate ** (retries - 1), MaxDelaySeconds);
        progress.historyEvents += 3;
        output = await invoke(state.Resource, progress.data);
      }
      progress.data = output;
    }
    state = definition.States[next];
  }
}
