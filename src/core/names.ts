/** Names that constructs, handlers and the CLI have to agree on. */

/** The one environment variable that holds a handler's settings, as JSON. */
export const SETTINGS_VARIABLE = 'SCALE_IN_SETTINGS';

/** CloudFormation puts these tags on a group, and Auto Scaling hands them on to its instances. */
export const STACK_TAG = 'aws:cloudformation:stack-id';
export const LOGICAL_ID_TAG = 'aws:cloudformation:logical-id';

export const METRIC_NAMESPACE = 'CdkScaleIn';
export const GROUP_DIMENSION = 'AutoScalingGroupName';
export const HOOK_DIMENSION = 'LifecycleHookName';

/** Emitted by the policy function for each call, with the group dimension alone. */
export const POLICY_METRICS = {
  /** Capacity that Auto Scaling asked for. */
  asked: 'Asked',
  /** Instances in the answer. */
  returned: 'Returned',
  /** Candidates held by a protection. */
  heldByProtection: 'HeldByProtection',
  /** Candidates held because a fact that protects could not be read. */
  heldByUnavailableFact: 'HeldByUnavailableFact',
  /** Candidates that would have gone but for `maxTerminating`. */
  heldByBudget: 'HeldByBudget',
  /** Candidates whose protections were not read, because the answer did not need them or the call ran out. */
  notExamined: 'NotExamined',
  /** Facts, for protections and preferences alike, that could not be read in time. */
  unavailableFacts: 'UnavailableFacts',
  /** 1 if capacity was asked for and the answer is empty, else 0. */
  blocked: 'Blocked',
  /** The same, emitted only for an instance refresh. */
  refreshBlocked: 'RefreshBlocked',
  /** Milliseconds to the answer, a cold start included. */
  timeUsed: 'TimeUsed',
} as const;

/** Emitted once per lifecycle action when it ends, with the group and hook dimensions. */
export const HOOK_METRICS = {
  /** Seconds from the start of the action to its end. */
  duration: 'HookDuration',
  /** 1 if the result was `CONTINUE`, else 0. */
  continued: 'HookContinued',
  /** 1 if the result was `ABANDON`, else 0. */
  abandoned: 'HookAbandoned',
  /** 1 if time ran out before the steps were done, else 0. */
  timedOut: 'HookTimedOut',
  /** Steps that failed. */
  failedSteps: 'HookFailedSteps',
} as const;

/** 1, at least every five minutes, while errors keep an open action from moving on. It has the same dimensions. */
export const HOOK_STALLED_METRIC = 'HookStalled';

/** Emitted by the sweep of a drain hook with leases, with the group dimension alone. */
export const LEASE_METRICS = {
  /** Instances in service whose lease agent has stopped renewing. */
  agentsDown: 'LeaseAgentsDown',
} as const;

/** The `record` field of the log lines that saved queries look for. */
export const LOG_RECORDS = { decision: 'decision', hook: 'hook' } as const;

/** Auto Scaling hangs up on a policy function after this long. */
export const CALLER_TIMEOUT_MS = 2000;
/** The policy function answers within this long. */
export const ANSWER_WITHIN_MS = 1500;

/** The name of the role as which Auto Scaling calls a policy, unless the group names another. */
export const SERVICE_LINKED_ROLE = 'AWSServiceRoleForAutoScaling';

export const RESOURCE_TYPES = {
  serviceLinkedRole: 'Custom::AutoScalingServiceLinkedRole',
  digest: 'Custom::ScaleInDigest',
  detachment: 'Custom::ScaleInPolicyDetachment',
} as const;

/** The properties of a detachment, which takes a policy off the stack's groups before its function is deleted. */
export interface DetachmentProperties {
  readonly PolicyArn: string;
  readonly AliasLogicalId: string;
}
