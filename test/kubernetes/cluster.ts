/** What the tests do to a cluster, whether it is the real control plane or the stand-in. Neither has a kubelet. */
import * as fs from 'node:fs';
import * as path from 'node:path';

/** A self-signed pair for 127.0.0.1, made for these tests. */
export const CERT_FILE = path.join(__dirname, 'loopback.crt');
export const KEY_FILE = path.join(__dirname, 'loopback.key');
export const CERT = fs.readFileSync(CERT_FILE, 'utf8');

export type Kind = 'nodes' | 'pods';

export interface TestCluster {
  readonly endpoint: string;
  add(kind: Kind, object: any): Promise<void>;
  setStatus(kind: Kind, name: string, status: object): Promise<void>;
  node(name: string): Promise<any>;
  podsOn(node: string): Promise<any[]>;
  /** As a kubelet does, once the pod's containers have stopped. */
  removePod(name: string): Promise<void>;
  /** A disruption budget over the pods whose label `app` is given. */
  setBudget(name: string, app: string, minAvailable: number): Promise<void>;
}

export const ready = (status = 'True', since = Date.now()) => ({
  conditions: [
    { type: 'Ready', status, message: 'as the test says', lastTransitionTime: new Date(since).toISOString() },
  ],
});

export const nodeOf = (name: string, instanceId: string, spec = {}) => ({
  metadata: { name },
  spec: { providerID: `aws:///us-east-1a/${instanceId}`, ...spec },
  status: ready(),
});

export interface PodOptions {
  /** The kind of its controller. `null` for none. */
  owner?: string | null;
  app?: string;
  phase?: string;
  annotations?: object;
  spec?: object;
}

export function podOf(name: string, nodeName: string, options: PodOptions = {}) {
  const { owner = 'ReplicaSet', app = name, phase = 'Running', annotations, spec } = options;
  const apiVersion = { Job: 'batch/v1', Workflow: 'argoproj.io/v1alpha1' }[owner!] ?? 'apps/v1';
  const ownerReferences = owner ? [{ apiVersion, kind: owner, name: 'owner', uid: 'owner', controller: true }] : [];
  return {
    metadata: { name, namespace: 'default', labels: { app }, annotations, ownerReferences },
    spec: { nodeName, containers: [{ name: 'app', image: 'app' }], terminationGracePeriodSeconds: 600, ...spec },
    status: { phase, conditions: [{ type: 'Ready', status: phase === 'Running' ? 'True' : 'False' }] },
  };
}
