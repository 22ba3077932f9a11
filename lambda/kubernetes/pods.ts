/** What a drain does about each pod, and the eviction itself. */
import { isNotFound, KubernetesError, type KubernetesApi } from './api';

export interface Pod {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly creationTimestamp: string;
    /** When the pod's grace period ends. Set once it has been told to stop. */
    readonly deletionTimestamp?: string;
    readonly annotations?: Record<string, string>;
    readonly ownerReferences?: Array<{ kind: string; controller?: boolean }>;
  };
  readonly spec: {
    readonly restartPolicy?: string;
    readonly terminationGracePeriodSeconds?: number;
    readonly tolerations?: Array<{ key?: string; operator?: string; effect?: string }>;
  };
  readonly status?: {
    readonly phase?: string;
    readonly initContainerStatuses?: Array<{ state?: { running?: object } }>;
  };
}

/** Times are milliseconds since the epoch. */
export interface Drain {
  readonly now: number;
  readonly startedAt: number;
  readonly deadline: number;
  /** Whether pods that run to completion are given the time to. */
  readonly letsWorkFinish: boolean;
}

/** `running` is work that may finish, and `stopping` a pod within its grace period. The drain waits for both. */
export type Treatment = 'ignore' | 'evict' | 'running' | 'stopping';

/** A pod that outlasts its grace period by this much is held by a finalizer or a dead kubelet, and not by its work. */
const OVERDUE_MS = 60_000;
/** Time for the eviction to arrive, and for the kubelet to report that the pod has gone. */
const EVICTION_MS = 20_000;
/** A pod that has run nothing after this long, as when its image cannot be pulled, has no work to lose. */
const START_WITHIN_MS = 600_000;
const DEFAULT_GRACE_SECONDS = 30;

export const nameOf = ({ metadata }: Pod) => `${metadata.namespace}/${metadata.name}`;

/** The last moment to evict the pod, if it is to have its whole grace period. */
export function evictAt({ spec }: Pod, deadline: number): number {
  return deadline - (spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) * 1000 - EVICTION_MS;
}

function toleratesCordon({ spec: { tolerations = [] } }: Pod): boolean {
  return tolerations.some(({ key, operator, effect }) => (!effect || effect === 'NoSchedule')
    && (key ? key === 'node.kubernetes.io/unschedulable' : operator === 'Exists'));
}

function hasStarted({ status }: Pod): boolean {
  return status?.phase !== 'Pending' || Boolean(status.initContainerStatuses?.some(({ state }) => state?.running));
}

export function treatmentOf(pod: Pod, { now, startedAt, deadline, letsWorkFinish }: Drain): Treatment {
  const { annotations, ownerReferences, creationTimestamp, deletionTimestamp } = pod.metadata;
  const controller = ownerReferences?.find((owner) => owner.controller)?.kind;
  const isMirror = annotations?.['kubernetes.io/config.mirror'] !== undefined;
  const isFinished = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  if (controller === 'DaemonSet' || isMirror || isFinished) return 'ignore';
  if (deletionTimestamp) return now < Date.parse(deletionTimestamp) + OVERDUE_MS ? 'stopping' : 'ignore';

  // Nothing would take over the work of a Job's pod, a workflow's, or one with no controller.
  const isWork = !controller || controller === 'Job' || (pod.spec.restartPolicy ?? 'Always') !== 'Always';
  if (isWork) {
    const canFinish = letsWorkFinish && (hasStarted(pod) || now < startedAt + START_WITHIN_MS);
    return canFinish && now < evictAt(pod, deadline) ? 'running' : 'evict';
  }
  // This replica came back despite the cordon, and would after every eviction.
  return toleratesCordon(pod) && Date.parse(creationTimestamp) > startedAt ? 'ignore' : 'evict';
}

/** Tells the pod to stop. Gives the reason if a disruption budget forbids it. */
export async function evict(api: KubernetesApi, pod: Pod): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  try {
    await api.call('POST', `namespaces/${namespace}/pods/${name}/eviction`, {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      // A StatefulSet's next pod has the same name, on another node.
      deleteOptions: { preconditions: { uid } },
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    const { reason, message = '', details } = error.status;
    // The next listing shows whether the pod has really gone.
    if (isNotFound(error) || reason === 'Conflict') return undefined;
    if (message.includes('more than one PodDisruptionBudget')) return message;
    // A server that sheds load answers 429 as a budget does, but gives no such cause.
    const budget = details?.causes?.find((cause) => cause.reason === 'DisruptionBudget');
    if (!budget) throw error;
    return budget.message ?? message;
  }
}
