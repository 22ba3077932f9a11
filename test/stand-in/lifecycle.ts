/** Auto Scaling's lifecycle hooks, their actions, and the activities that show them. */
import type { Instance } from './account';
import { AUTO_SCALING } from './auto-scaling';
import { pageOf } from './paging';
import type { Api, StandIn } from './server';
import { AwsError } from './wire';

type World = Pick<StandIn, 'account' | 'now'>;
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

const TRANSITION_NAMES = { launch: 'autoscaling:EC2_INSTANCE_LAUNCHING', terminate: 'autoscaling:EC2_INSTANCE_TERMINATING' };
const globalTimeout = ({ HeartbeatTimeout = 3600 }: Hook) => Math.min(172_800, 100 * HeartbeatTimeout);

function waitState(transition: Transition, { origin, destination, replacesRootVolume }: Route): string {
  if (destination === 'WarmPool') return 'Warmed:Pending:Wait';
  if (transition === 'launch') return 'Pending:Wait';
  return replacesRootVolume ? 'ReplacingRootVolume:Wait' : origin === 'WarmPool' ? 'Warmed:Terminating:Wait' : 'Terminating:Wait';
}

/** Opens an action for each of the group's hooks of that kind. */
export function beginTransition({ account, now }: World, instance: Instance, transition: Transition, route: Route = {}): Action[] {
  const { hooks, actions } = account.state(lifecycleState);
  instance.lifecycleState = waitState(transition, route);
  return hooks.filter((hook) => hook.AutoScalingGroupName === instance.group && hook.LifecycleTransition === TRANSITION_NAMES[transition]).map((hook) => {
    const token = `6f1c2b0e-0000-4000-8000-${String(actions.length).padStart(12, '0')}`;
    actions.push({ ...route, token, hook, instance, transition, startedAt: now(), heartbeats: [] });
    return actions.at(-1)!;
  });
}

export const openActions = ({ account }: World) => account.state(lifecycleState).actions.filter(({ result }) => !result);

/** The instance moves on when its last action ends, or at once on `ABANDON`. An abandoned launch skips the drain here. */
export function endAction(aws: World, action: Action, result: string, endedBy: Action['endedBy'] = 'other'): void {
  Object.assign(action, { result, endedBy, endedAt: aws.now() });
  const { instance } = action;
  const others = openActions(aws).filter((other) => other.instance === instance);
  if (others.length > 0) return result === 'ABANDON' ? endAction(aws, others[0], result) : undefined;

  if (result === 'CONTINUE' && action.destination === 'WarmPool') instance.lifecycleState = 'Warmed:Running';
  else if (result === 'CONTINUE' && action.transition === 'launch') instance.lifecycleState = 'InService';
  else if (action.transition === 'terminate' && action.replacesRootVolume) instance.lifecycleState = 'ReplacingRootVolume';
  else Object.assign(instance, { lifecycleState: 'Terminated', state: 'terminated', group: undefined });
}

export function expiryOf({ hook, startedAt, heartbeats }: Action): number {
  return Math.min((heartbeats.at(-1) ?? startedAt) + (hook.HeartbeatTimeout ?? 3600) * 1000, startedAt + globalTimeout(hook) * 1000);
}

export function expireActions(aws: World): void {
  for (const action of openActions(aws)) {
    if (!action.result && expiryOf(action) <= aws.now()) endAction(aws, action, action.hook.DefaultResult ?? 'ABANDON', 'timeout');
  }
}

export const NO_ACTIVE_ACTION = new AwsError('ValidationError', 'No active Lifecycle Action found with instance ID or token');

/** The open action that a request names. */
export function actionOf({ AutoScalingGroupName, LifecycleHookName, LifecycleActionToken, InstanceId }: any, aws: World): Action {
  if (!LifecycleActionToken && !InstanceId) throw new AwsError('ValidationError', 'Either a token or an instance ID is required');
  expireActions(aws);
  const action = openActions(aws).find(({ hook, token, instance }) => hook.AutoScalingGroupName === AutoScalingGroupName
    && hook.LifecycleHookName === LifecycleHookName && token === (LifecycleActionToken ?? token) && instance.id === (InstanceId ?? instance.id));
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
      if (!['CONTINUE', 'ABANDON'].includes(input.LifecycleActionResult)) throw new AwsError('ValidationError', 'Valid results are CONTINUE and ABANDON');
      endAction(aws, actionOf(input, aws), input.LifecycleActionResult, 'completion');
    },

    RecordLifecycleActionHeartbeat: (input, aws) => void actionOf(input, aws).heartbeats.push(aws.now()),

    DescribeLifecycleHooks: ({ AutoScalingGroupName }, { account }) => ({
      LifecycleHooks: account.state(lifecycleState).hooks.filter((hook) => hook.AutoScalingGroupName === AutoScalingGroupName)
        .map((hook) => ({ HeartbeatTimeout: 3600, DefaultResult: 'ABANDON', GlobalTimeout: globalTimeout(hook), ...hook })),
    }),

    DescribeScalingActivities: ({ AutoScalingGroupName, MaxRecords = 100, NextToken }, { account }) => {
      if (MaxRecords > 100) throw new AwsError('ValidationError', `MaxRecords is ${MaxRecords}, which exceeds the maximum of 100`);
      const { actions, activities } = account.state(lifecycleState);
      const all = [...actions.map(activityOf).reverse(), ...activities]
        .filter((one) => (one.AutoScalingGroupName ?? AutoScalingGroupName) === AutoScalingGroupName);
      const { page, next } = pageOf([...all.filter(({ EndTime }) => !EndTime), ...all.filter(({ EndTime }) => EndTime)], NextToken, Number(MaxRecords));
      return { Activities: page, NextToken: next };
    },
  },
};
