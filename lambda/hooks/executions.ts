/** The executions of a hook's state machine. Each is named `INSTANCE-PASS`, where a pass counts from 1. */
import { defaultEndpointResolver } from '@aws-sdk/client-sfn/dist-es/endpoint/endpointResolver';
import { undefinedIf } from '../aws/errors';
import { jsonProtocol } from '../aws/json-protocol';
import type { Send } from '../aws/light-client';
import type { OpenRun } from './ports';
import { upgradeRun, type Claim, type Run } from './run';

export interface Executions {
  /** False if the name is taken. */
  start(name: string, run: Run): Promise<boolean>;
  stop(name: string, cause: string): Promise<void>;
  find(name: string): Promise<{ running: boolean; claim: Claim } | undefined>;
  /** Oldest first. */
  running(): Promise<Array<OpenRun & { readonly name: string }>>;
  /** The state after the last turn that has ended. Unless the execution is asleep, another turn may be under way. */
  latestState(name: string): Promise<{ run: Run; isAsleep: boolean }>;
}

interface HistoryEvent {
  readonly type: string;
  readonly id: number;
  readonly executionStartedEventDetails?: { readonly input?: string };
  readonly stateEnteredEventDetails?: { readonly input?: string };
  readonly lambdaFunctionScheduledEventDetails?: { readonly input?: string };
  readonly lambdaFunctionSucceededEventDetails?: { readonly output?: string };
}

interface ExecutionPage {
  readonly executions: Array<{ readonly name: string; readonly startDate: number }>;
  readonly nextToken?: string;
}

/** Any few events in a row include one that carries the state. */
const EVENTS_TO_READ = 6;

const stepFunctions = jsonProtocol({
  signingName: 'states',
  target: 'AWSStepFunctions',
  version: '1.0',
  resolveEndpoint: defaultEndpointResolver,
});

export const executionName = (instanceId: string, pass: number): string => `${instanceId}-${pass}`;

const stateIn = (event: HistoryEvent) => event.lambdaFunctionSucceededEventDetails?.output
  ?? (event.stateEnteredEventDetails ?? event.lambdaFunctionScheduledEventDetails)?.input
  ?? event.executionStartedEventDetails?.input;

export function executionsOf(send: Send, stateMachineArn: string): Executions {
  const call = <Output>(operation: string, input: object) => send(stepFunctions<Output>(operation, input));
  const arnOf = (name: string) => `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
  return {
    start: async (name, run) => {
      const input = JSON.stringify({ ...run, stateMachineArn });
      const started = call('StartExecution', { stateMachineArn, name, input });
      return await started.catch(undefinedIf('ExecutionAlreadyExists')) !== undefined;
    },

    stop: (name, cause) => call('StopExecution', { executionArn: arnOf(name), cause }),

    find: async (name) => {
      const found = await call<{ status: string; input: string }>('DescribeExecution', { executionArn: arnOf(name) })
        .catch(undefinedIf('ExecutionDoesNotExist'));
      return found && { running: found.status === 'RUNNING', claim: JSON.parse(found.input) };
    },

    running: async () => {
      const newestFirst = [];
      let nextToken: string | undefined;
      do {
        const input = { stateMachineArn, statusFilter: 'RUNNING', maxResults: 1000, nextToken };
        const page: ExecutionPage = await call('ListExecutions', input);
        newestFirst.push(...page.executions);
        nextToken = page.nextToken;
      } while (nextToken);
      return newestFirst.reverse()
        .map(({ name, startDate }) => ({ name, instanceId: name.replace(/-\d+$/, ''), startedAt: startDate * 1000 }));
    },

    latestState: async (name) => {
      const input = { executionArn: arnOf(name), reverseOrder: true, maxResults: EVENTS_TO_READ };
      const { events } = await call<{ events: HistoryEvent[] }>('GetExecutionHistory', input);
      const state = events.sort((a, b) => b.id - a.id).map(stateIn).find(Boolean);
      if (!state) throw new Error(`The last events of the execution ${name} hold no state.`);
      return { run: upgradeRun(JSON.parse(state)), isAsleep: events[0].type === 'WaitStateEntered' };
    },
  };
}
