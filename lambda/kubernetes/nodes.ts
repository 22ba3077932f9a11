/** An instance's node: finding it, and its cordon. */
import { addressesOf } from '../steps/addresses';
import type { Connection, StepContext } from '../steps/step';
import type { KubernetesApi } from './api';

export interface Node {
  readonly metadata: { readonly name: string; readonly uid: string; readonly annotations?: Record<string, string> };
  readonly spec: { readonly providerID?: string; readonly unschedulable?: boolean };
  readonly status?: { readonly conditions?: Condition[] };
}

interface Condition {
  readonly type: string;
  /** `True`, `False` or `Unknown`. */
  readonly status: string;
  readonly message?: string;
  readonly lastTransitionTime?: string;
}

/** Marks a cordon as ours, so that an operator's is never lifted. */
const CORDON_ANNOTATION = 'cdk-scale-in/cordoned';

export const readyCondition = ({ status }: Node) => status?.conditions?.find(({ type }) => type === 'Ready');

/** A private DNS name passes to another instance with its address, so only the provider id tells whose a node is. */
const isOf = (instanceId: string, { spec }: Node) => spec.providerID?.endsWith(`/${instanceId}`);

/** Looks under the names that EKS gives a node: the instance's private DNS name, or its id. */
export async function nodeByName(api: KubernetesApi, context: StepContext & Connection): Promise<Node | undefined> {
  const { instanceId } = context.action;
  const { privateDnsName } = await addressesOf(context);
  for (const name of privateDnsName ? [privateDnsName, instanceId] : [instanceId]) {
    const node = await api.find<Node>(`nodes/${name}`);
    if (node && !node.spec.providerID) throw new Error(`The node ${name} has no provider id yet to show whose it is`);
    if (node && isOf(instanceId, node)) return node;
  }
  return undefined;
}

/** Finds a node of any name, at the cost of reading them all. */
export async function nodeBySearch(api: KubernetesApi, instanceId: string): Promise<Node | undefined> {
  for await (const node of api.list<Node>('nodes')) if (isOf(instanceId, node)) return node;
  return undefined;
}

export const hasOurCordon = ({ metadata }: Node) => metadata.annotations?.[CORDON_ANNOTATION] !== undefined;

export async function setCordon(api: KubernetesApi, { metadata: { name, uid } }: Node, on: boolean): Promise<void> {
  // The uid makes the patch fail if another node has taken the name. A null removes a field.
  await api.call('PATCH', `nodes/${name}`, {
    metadata: { uid, annotations: { [CORDON_ANNOTATION]: on ? 'true' : null } },
    spec: { unschedulable: on || null },
  });
}
