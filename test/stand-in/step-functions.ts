/** Standard executions, as far as their callers see them. Something else has to run them. */
import type { Account } from './account';
import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, json } from './wire';

export interface Execution {
  executionArn: string;
  stateMachineArn: string;
  name: string;
  input: string;
  status: string;
  /** Seconds since the epoch. */
  startDate: number;
  /** What the last task gave, if one has ended. */
  state?: any;
  /** How many events Step Functions would have put in the history. */
  historyEvents?: number;
}

export const stepFunctionsState = () => ({
  executions: new Map<string, Execution>(),
  onStart: (_execution: Execution): unknown => undefined,
});

function find(account: Account, executionArn: string): Execution {
  const execution = account.state(stepFunctionsState).executions.get(executionArn);
  if (!execution) throw new AwsError('ExecutionDoesNotExist', `Execution Does Not Exist: '${executionArn}'`);
  return execution;
}

function checkPageSize(maxResults: number): number {
  if (maxResults > 1000) throw new AwsError('ValidationException', 'maxResults must be at most 1000');
  return maxResults;
}

const summary = ({ executionArn, stateMachineArn, name, status, startDate }: Execution) =>
  ({ executionArn, stateMachineArn, name, status, startDate });

/** The first events, and those of the last turn. */
function historyOf({ input, state, startDate }: Execution) {
  const data = JSON.stringify(state);
  const started = [
    { type: 'ExecutionStarted', executionStartedEventDetails: { input } },
    { type: 'TaskStateEntered', stateEnteredEventDetails: { name: 'Advance', input } },
    { type: 'LambdaFunctionScheduled', lambdaFunctionScheduledEventDetails: { input } },
    { type: 'LambdaFunctionStarted' },
  ];
  const lastTurn = [
    { type: 'LambdaFunctionSucceeded', lambdaFunctionSucceededEventDetails: { output: data } },
    { type: 'TaskStateExited', stateExitedEventDetails: { name: 'Advance', output: data } },
    { type: 'ChoiceStateEntered', stateEnteredEventDetails: { name: 'Choose', input: data } },
    { type: 'ChoiceStateExited', stateExitedEventDetails: { name: 'Choose', output: data } },
    { type: 'WaitStateEntered', stateEnteredEventDetails: { name: 'Wait', input: data } },
  ];
  return [...started, ...state ? lastTurn : []].map((event, n) => ({ id: n + 1, timestamp: startDate, ...event }));
}

export const stepFunctions: Api = {
  service: 'states',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Rate exceeded'),
  rates: {
    StartExecution: { burst: 800, perSecond: 150 },
    StopExecution: { burst: 500, perSecond: 25 },
    DescribeExecution: { burst: 250, perSecond: 15 },
    GetExecutionHistory: { burst: 400, perSecond: 20 },
    ListExecutions: { burst: 100, perSecond: 2 },
  },
  operations: {
    StartExecution: ({ stateMachineArn, name, input = '{}' }, { account, now }) => {
      if (!/^[\w-]{1,80}$/.test(name)) throw new AwsError('InvalidName', `Invalid Name: '${name}'`);
      const { executions, onStart } = account.state(stepFunctionsState);
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
      if (!executions.has(executionArn)) {
        const started = { executionArn, stateMachineArn, name, input, status: 'RUNNING', startDate: now() / 1000 };
        executions.set(executionArn, started);
        onStart(started);
      }
      // Starting a running execution again, with the same input, succeeds.
      const execution = executions.get(executionArn)!;
      if (execution.status !== 'RUNNING' || execution.input !== input) {
        throw new AwsError('ExecutionAlreadyExists', `Execution Already Exists: '${executionArn}'`);
      }
      return { executionArn, startDate: execution.startDate };
    },

    StopExecution: ({ executionArn }, { account, now }) => {
      const execution = find(account, executionArn);
      if (execution.status === 'RUNNING') execution.status = 'ABORTED';
      return { stopDate: now() / 1000 };
    },

    DescribeExecution: ({ executionArn }, { account }) => {
      const execution = find(account, executionArn);
      return { ...summary(execution), input: execution.input };
    },

    GetExecutionHistory: ({ executionArn, reverseOrder, maxResults = 100, nextToken }, { account }) => {
      const events = historyOf(find(account, executionArn));
      const { page, next } = pageOf(reverseOrder ? events.reverse() : events, nextToken, checkPageSize(maxResults));
      return { events: page, nextToken: next };
    },

    ListExecutions: ({ stateMachineArn, statusFilter, maxResults = 100, nextToken }, { account }) => {
      const found = [...account.state(stepFunctionsState).executions.values()].reverse()
        .filter((one) => one.stateMachineArn === stateMachineArn && one.status === (statusFilter ?? one.status));
      const { page, next } = pageOf(found, nextToken, checkPageSize(maxResults));
      return { executions: page.map(summary), nextToken: next };
    },
  },
};
