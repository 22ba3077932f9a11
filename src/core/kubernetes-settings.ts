/** The Kubernetes steps as plain data. */

export interface DrainKubernetesStepSettings {
  readonly kind: 'drainKubernetes';
  /** The EKS cluster's name. */
  readonly cluster: string;
  /** The stack that defines the group. Absent for an imported group. */
  readonly stackId?: string;
}

export interface AwaitKubernetesNodeStepSettings {
  readonly kind: 'awaitKubernetesNode';
  /** The EKS cluster's name. */
  readonly cluster: string;
}
