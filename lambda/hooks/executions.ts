/** The executions of a hook's state machine, by name. */
import { DescribeExecutionCommand, paginateListExecutions, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { Executions } from './claims';
import { CLIENT_CONFIG } from './clients';

const client = new SFNClient(CLIENT_CONFIG);

const unless = (name: string) => (error: Error) => {
  if (error.name !== name) throw error;
  return undefined;
};

export function executionsOf(stateMachineArn: string): Executions {
  return {
    start: async (name, run) => {
      const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify({ ...run, stateMachineArn }) });
      return await client.send(command).catch(unless('ExecutionAlreadyExists')) !== undefined;
    },

    find: async (name) => {
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
      const found = await client.send(new DescribeExecutionCommand({ executionArn })).catch(unless('ExecutionDoesNotExist'));
      return found && { running: found.status === 'RUNNING', claim: JSON.parse(found.input!) };
    },

    running: async () => {
      const names = [];
      for await (const page of paginateListExecutions({ client, pageSize: 1000 }, { stateMachineArn, statusFilter: 'RUNNING' })) {
        names.push(...(page.executions ?? []).map(({ name }) => name!));
      }
      return names;
    },
  };
}
