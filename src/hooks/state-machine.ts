import { MAX_HEARTBEAT_TIMEOUT, MAX_TIMEOUT } from '../core/hook-settings';

const LONGEST_RETRY_DELAY = 60;

/**
 * A loop of advance, choose and wait. It reads only `done` and `waitSeconds` of the function's output, and so never
 * changes with the steps. The function itself is the task's resource, which leaves its output unwrapped and adds the
 * fewest events to the history.
 */
export function loopDefinition(advanceArn: string): object {
  return {
    StartAt: 'Advance',
    TimeoutSeconds: MAX_TIMEOUT + 2 * MAX_HEARTBEAT_TIMEOUT,
    States: {
      Advance: {
        Type: 'Task',
        Resource: advanceArn,
        // An execution that failed would be started afresh by the sweep, so it outlasts any outage that its action can.
        Retry: [{
          ErrorEquals: ['States.ALL'],
          IntervalSeconds: 2,
          BackoffRate: 2,
          MaxDelaySeconds: LONGEST_RETRY_DELAY,
          MaxAttempts: MAX_HEARTBEAT_TIMEOUT / LONGEST_RETRY_DELAY + 10,
        }],
        Next: 'Choose',
      },
      Choose: { Type: 'Choice', Choices: [{ Variable: '$.done', BooleanEquals: true, Next: 'Done' }], Default: 'Wait' },
      Wait: { Type: 'Wait', SecondsPath: '$.waitSeconds', Next: 'Advance' },
      Done: { Type: 'Succeed' },
    },
  };
}
