import type { AwaitKubernetesNodeStepSettings } from '../../src/core/kubernetes-settings';
import { connect } from '../kubernetes/eks';
import { hasOurCordon, nodeByName, nodeBySearch, readyCondition, setCordon, type Node } from '../kubernetes/nodes';
import type { Step } from './step';

interface State {
  /** The node's name, once it has been found. */
  readonly node?: string;
  /** How long the step had waited when it last read all nodes, in milliseconds. */
  readonly searchedAfter?: number;
}

/** A new instance is expected to be no node for a while, so the costly search comes late, and ever more rarely. */
const FIRST_SEARCH_AFTER_MS = 60_000;

export const step: Step<AwaitKubernetesNodeStepSettings, State> = async ({ cluster }, state = {}, context) => {
  const api = await connect(cluster, context);
  if (!api) return { status: 'failed', detail: `there is no cluster ${cluster}` };

  let { searchedAfter = 0 } = state;
  let node = state.node ? await api.find<Node>(`nodes/${state.node}`) : await nodeByName(api, context);
  const waited = context.now - context.startedAt;
  if (!node && waited >= 2 * searchedAfter + FIRST_SEARCH_AFTER_MS) {
    node = await nodeBySearch(api, context.action.instanceId);
    searchedAfter = waited;
  }

  const name = node?.metadata.name;
  const ready = node && readyCondition(node);
  if (node && ready?.status === 'True') {
    if (hasOurCordon(node)) await setCordon(api, node, false);
    return { status: 'done', detail: `${name} is Ready` };
  }
  const detail = node
    ? `${name} is not Ready: ${ready?.message ?? 'its kubelet has not reported'}`
    : `the instance has not joined ${cluster}`;
  return { status: 'waiting', detail, state: { node: name, searchedAfter }, retryAfter: 5 };
};
