/** Standard executions, as far as their callers see them. Something else has to run them. */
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
}

export const stepFunctionsState = () => ({ executions: new Map<string, Execution>() });

export const stepFunctions: Api = {
  service: 'states',
  protocol: json,
  throttle: new AwsError('ThrottlingException', 'Rate exceeded'),
  operations: {
    StartExecution: ({ stateMachineArn, name, input = '{}' }, { account, now }) => {
      if (!/^[\w-]{1,80}$/.test(name)) throw new AwsError('InvalidName', `Invalid Name: '${name}'`);
      const { executions } = account.state(stepFunctionsState);
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
      if (!executions.has(executionArn)) executions.set(executionArn, { executionArn, stateMachineArn, name, input, status: 'RUNNING', startDate: now() / 1000 });
      // Starting a running execution again, with the same input, succeeds.
      const execution = executions.get(executionArn)!;
      if (execution.status !== 'RUNNING' || execution.input !== input) throw new AwsError('ExecutionAlreadyExists', `Execution Already Exists: '${executionArn}'`);
      return { executionArn, startDate: execution.startDate };
    },

    DescribeExecution: ({ executionArn }, { account }) => {
      const execution = account.state(stepFunctionsState).executions.get(executionArn);
      if (!execution) throw new AwsError('ExecutionDoesNotExist', `Execution Does Not Exist: '${executionArn}'`);
      return execution;
    },

    ListExecutions: ({ stateMachineArn, statusFilter, maxResults = 100, nextToken }, { account }) => {
      if (maxResults > 1000) throw new AwsError('ValidationException', 'maxResults must be at most 1000');
      const found = [...account.state(stepFunctionsState).executions.values()].reverse()
        .filter((execution) => execution.stateMachineArn === stateMachineArn && execution.status === (statusFilter ?? execution.status));
      const { page, next } = pageOf(found, nextToken, maxResults);
      return { executions: page.map(({ input, ...summary }) => summary), nextToken: next };
    },
  },
};
