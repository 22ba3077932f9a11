import type { DrainKubernetesStepSettings } from '../../src/core/kubernetes-settings';
import { isDeletion, stackStatus } from '../aws/cloudformation';
import type { KubernetesApi } from '../kubernetes/api';
import { connect } from '../kubernetes/eks';
import { nodeByName, nodeBySearch, readyCondition, setCordon, type Node } from '../kubernetes/nodes';
import { evict, evictAt, nameOf, treatmentOf, type Drain, type Pod, type Treatment } from '../kubernetes/pods';
import { JOIN_GRACE_MS, STALLED_AFTER_MS } from './patience';
import type { Connection, Step, StepContext } from './step';

/** Times are milliseconds since the epoch. */
interface State {
  /** The node's name, once it has been found. */
  readonly node?: string;
  /** How many pods budgets refused at the last look, and since when that number has not fallen. */
  readonly refused?: { readonly count: number; readonly since: number };
  readonly stack?: { readonly isBeingDeleted: boolean; readonly readAt: number };
}

/** Kubernetes gives up on the pods of a silent node after the same time. */
const KUBELET_DEAD_AFTER_MS = 300_000;
/** A deletion that begins the drain shows at the first read. CloudFormation's rate limit is low. */
const READ_STACK_EVERY_MS = 900_000;

function isKubeletDead(node: Node, now: number): boolean {
  const { status, lastTransitionTime = '' } = readyCondition(node) ?? {};
  return status === 'Unknown' && now >= Date.parse(lastTransitionTime) + KUBELET_DEAD_AFTER_MS;
}

async function findNode(api: KubernetesApi, state: State, context: StepContext & Connection) {
  if (state.node) return api.find<Node>(`nodes/${state.node}`);
  return await nodeByName(api, context) ?? nodeBySearch(api, context.action.instanceId);
}

async function podsOn(api: KubernetesApi, node: string, drain: Drain): Promise<Record<Treatment, Pod[]>> {
  const pods: Record<Treatment, Pod[]> = { ignore: [], evict: [], running: [], stopping: [] };
  for await (const pod of api.list<Pod>('pods', { fieldSelector: `spec.nodeName=${node}` })) {
    pods[treatmentOf(pod, drain)].push(pod);
  }
  return pods;
}

/** Gives a line for each pod that a budget refuses. One eviction that fails does not keep the others from going. */
async function evictAll(api: KubernetesApi, pods: Pod[]): Promise<string[]> {
  const results = await Promise.allSettled(pods.map((pod) => evict(api, pod)));
  return results.flatMap((result, n) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value === undefined ? [] : `${nameOf(pods[n])}: ${result.value}`;
  });
}

async function readStack(stackId: string, last: State['stack'], { send, now }: StepContext & Connection) {
  if (last && now < last.readAt + READ_STACK_EVERY_MS) return last;
  return { isBeingDeleted: isDeletion(await stackStatus(send, stackId)), readAt: now };
}

export const step: Step<DrainKubernetesStepSettings, State> = async ({ cluster, stackId }, state = {}, context) => {
  const { action, now, startedAt, deadline } = context;
  const api = await connect(cluster, context);
  if (!api) return { status: 'failed', detail: `there is no cluster ${cluster}` };

  const node = await findNode(api, state, context);
  if (!node) {
    const detail = `the instance is not a node of ${cluster}`;
    return now < startedAt + JOIN_GRACE_MS ? { status: 'waiting', detail, retryAfter: 20 } : { status: 'done', detail };
  }
  const { name } = node.metadata;
  if (!node.spec.unschedulable) await setCordon(api, node, true);

  const letsWorkFinish = !action.spotWarning && !isKubeletDead(node, now);
  const pods = await podsOn(api, name, { now, startedAt, deadline, letsWorkFinish });
  const refusals = await evictAll(api, pods.evict);
  const stopping = pods.stopping.length + pods.evict.length - refusals.length;

  // With every node leaving, a budget such as CoreDNS's can never be met.
  const stack = stackId && refusals.length > 0 ? await readStack(stackId, state.stack, context) : state.stack;
  const refused = stack?.isBeingDeleted ? [] : refusals;

  const waits = [
    stopping > 0 && `${stopping} stopping`,
    pods.running.length > 0 && `${pods.running.length} left to finish, such as ${nameOf(pods.running[0])}`,
    refused.length > 0 && `${refused.length} held by a disruption budget, such as ${refused[0]}`,
  ].filter(Boolean);
  // Only a look after the cordon sees a pod that was placed at the last moment.
  if (waits.length === 0 && node.spec.unschedulable) {
    const abandoned = refusals.length > 0 ? `, but for ${refusals.length} that budgets hold while the stack is deleted` : '';
    return { status: 'done', detail: `the pods of ${name} have gone${abandoned}` };
  }

  const since = state.refused && refused.length >= state.refused.count ? state.refused.since : now;
  return {
    status: 'waiting',
    detail: waits.length > 0 ? `pods of ${name}: ${waits.join('; ')}` : `${name} is cordoned`,
    state: { node: name, stack, refused: refused.length > 0 ? { count: refused.length, since } : undefined },
    stalled: now >= since + STALLED_AFTER_MS,
    retryAfter: 5,
    callBy: pods.running.length > 0 ? Math.min(...pods.running.map((pod) => evictAt(pod, deadline))) : undefined,
  };
};
