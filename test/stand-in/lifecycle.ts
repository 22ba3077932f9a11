/** Auto Scaling's lifecycle hooks, their actions, and the activities that show them. */
import type { Instance } from './account';
import { AUTO_SCALING, limit } from './auto-scaling';
import { pageOf } from './paging';
import type { Api, StandIn } from './server';
import { AwsError } from './wire';

type World = Pick<StandIn, 'account' | 'now' | 'clock'>;
export type Transition = 'launch' | 'terminate';

/** As AWS names the fields. */
export interface Hook {
  AutoScalingGroupName: string;
  LifecycleHookName: string;
  LifecycleTransition: string;
  HeartbeatTimeout?: number;
  DefaultResult?: string;
  [field: string]: unknown;
}

export interface Route {
  origin?: string;
  destination?: string;
  replacesRootVolume?: boolean;
  /** Called when the last hook lets the instance go, for a test that moves it through the later states itself. */
  onRelease?: () => void;
}

/** Times are milliseconds since the epoch. */
export interface Action extends Route {
  token: string;
  hook: Hook;
  instance: Instance;
  transition: Transition;
  startedAt: number;
  heartbeats: number[];
  result?: string;
  endedAt?: number;
  endedBy?: 'completion' | 'timeout' | 'other';
}

export const lifecycleState = () => ({
  hooks: [] as Hook[],
  actions: [] as Action[],
  /** Further activities, newest first, as AWS names their fields. */
  activities: [] as Array<Record<string, any>>,
});

const TRANSITION_NAMES = {
  launch: 'autoscaling:EC2_INSTANCE_LAUNCHING',
  terminate: 'autoscaling:EC2_INSTANCE_TERMINATING',
};
const globalTimeout = ({ HeartbeatTimeout = 3600 }: Hook) => Math.min(172_800, 100 * HeartbeatTimeout);

function waitState(transition: Transition, { origin, destination, replacesRootVolume }: Route): string {
  if (destination === 'WarmPool') return 'Warmed:Pending:Wait';
  if (transition === 'launch') return 'Pending:Wait';
  if (replacesRootVolume) return 'ReplacingRootVolume:Wait';
  return origin === 'WarmPool' ? 'Warmed:Terminating:Wait' : 'Terminating:Wait';
}

/** Opens an action for each of the group's hooks of that kind. */
export function beginTransition(aws: World, instance: Instance, transition: Transition, route: Route = {}): Action[] {
  const { hooks, actions } = aws.account.state(lifecycleState);
  instance.lifecycleState = waitState(transition, route);
  const applies = ({ AutoScalingGroupName, LifecycleTransition }: Hook) =>
    AutoScalingGroupName === instance.group && LifecycleTransition === TRANSITION_NAMES[transition];
  return hooks.filter(applies).map((hook) => {
    const token = `6f1c2b0e-0000-4000-8000-${String(actions.length).padStart(12, '0')}`;
    const action = { ...route, token, hook, instance, transition, startedAt: aws.now(), heartbeats: [] };
    actions.push(action);
    watchForTimeout(aws, action);
    return action;
  });
}

export const openActions = ({ account }: World) =>
  account.state(lifecycleState).actions.filter(({ result }) => !result);

/**
 * The instance moves on when its last action ends, or at once on `ABANDON`. An abandoned launch skips the drain here.
 */
export function endAction(aws: World, action: Action, result: string, endedBy: Action['endedBy'] = 'other'): void {
  Object.assign(action, { result, endedBy, endedAt: aws.now() });
  const { instance } = action;
  const others = openActions(aws).filter((other) => other.instance === instance);
  if (others.length > 0) return result === 'ABANDON' ? endAction(aws, others[0], result) : undefined;

  if (action.onRelease) action.onRelease();
  else if (result === 'CONTINUE' && action.destination === 'WarmPool') instance.lifecycleState = 'Warmed:Running';
  else if (result === 'CONTINUE' && action.transition === 'launch') instance.lifecycleState = 'InService';
  else if (action.transition === 'terminate' && action.replacesRootVolume) {
    instance.lifecycleState = 'ReplacingRootVolume';
  } else Object.assign(instance, { lifecycleState: 'Terminated', state: 'terminated', group: undefined });
}

function expiryOf({ hook, startedAt, heartbeats }: Action): number {
  const lastHeard = heartbeats.at(-1) ?? startedAt;
  return Math.min(lastHeard + (hook.HeartbeatTimeout ?? 3600) * 1000, startedAt + globalTimeout(hook) * 1000);
}

/** Ends the action first, if it has timed out. */
function staysOpen(aws: World, action: Action): boolean {
  if (!action.result && expiryOf(action) <= aws.now()) {
    endAction(aws, action, action.hook.DefaultResult ?? 'ABANDON', 'timeout');
  }
  return !action.result;
}

function watchForTimeout(aws: World, action: Action): void {
  aws.clock?.after((expiryOf(action) - aws.now()) / 1000, () => staysOpen(aws, action) && watchForTimeout(aws, action));
}

export const NO_ACTIVE_ACTION
  = new AwsError('ValidationError', 'No active Lifecycle Action found with instance ID or token');

/** The open action that a request names. */
function actionOf(input: any, aws: World): Action {
  const { AutoScalingGroupName, LifecycleHookName, LifecycleActionToken, InstanceId } = input;
  if (!LifecycleActionToken && !InstanceId) {
    throw new AwsError('ValidationError', 'Either a token or an instance ID is required');
  }
  const action = aws.account.state(lifecycleState).actions.find((one) => !one.result
    && one.token === (LifecycleActionToken ?? one.token) && one.instance.id === (InstanceId ?? one.instance.id)
    && one.hook.AutoScalingGroupName === AutoScalingGroupName && one.hook.LifecycleHookName === LifecycleHookName
    && staysOpen(aws, one));
  if (!action) throw NO_ACTIVE_ACTION;
  return action;
}

function activityOf({ token, hook, instance, transition, startedAt, endedAt }: Action) {
  const waiting = transition === 'launch' ? 'MidLifecycleAction' : 'MidTerminatingLifecycleAction';
  return {
    ActivityId: `a${token.slice(1)}`,
    AutoScalingGroupName: hook.AutoScalingGroupName,
    Description: `${transition === 'launch' ? 'Launching a new' : 'Terminating'} EC2 instance: ${instance.id}`,
    Cause: 'The desired capacity changed.',
    StartTime: new Date(startedAt),
    EndTime: endedAt === undefined ? undefined : new Date(endedAt),
    StatusCode: endedAt === undefined ? waiting : 'Successful',
  };
}

export const lifecycle: Api = {
  ...AUTO_SCALING,
  operations: {
    CompleteLifecycleAction: (input, aws) => {
      if (!['CONTINUE', 'ABANDON'].includes(input.LifecycleActionResult)) {
        throw new AwsError('ValidationError', 'Valid results are CONTINUE and ABANDON');
      }
      endAction(aws, actionOf(input, aws), input.LifecycleActionResult, 'completion');
    },

    RecordLifecycleActionHeartbeat: (input, aws) => void actionOf(input, aws).heartbeats.push(aws.now()),

    DescribeLifecycleHooks: ({ AutoScalingGroupName }, { account }) => ({
      LifecycleHooks: account
        .state(lifecycleState)
        .hooks.filter((hook) => hook.AutoScalingGroupName === AutoScalingGroupName)
        .map((hook) => ({
          HeartbeatTimeout: 3600,
          DefaultResult: 'ABANDON',
          GlobalTimeout: globalTimeout(hook),
          ...hook,
        })),
    }),

    DescribeScalingActivities: ({ AutoScalingGroupName, MaxRecords = 100, NextToken }, { account }) => {
      const { actions, activities } = account.state(lifecycleState);
      const all = [...actions.map(activityOf).reverse(), ...activities].filter(
        (one) => (one.AutoScalingGroupName ?? AutoScalingGroupName) === AutoScalingGroupName,
      );
      const underWayFirst = [...all.filter(({ EndTime }) => !EndTime), ...all.filter(({ EndTime }) => EndTime)];
      const { page, next } = pageOf(underWayFirst, NextToken, limit('MaxRecords', Number(MaxRecords), 100));
      return { Activities: page, NextToken: next };
    },
  },
};
