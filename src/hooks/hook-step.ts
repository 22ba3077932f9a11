import type { Duration } from 'aws-cdk-lib';
import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { IClusterRef } from 'aws-cdk-lib/aws-eks';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { StepSettings } from '../core/step-settings';
import type { StepHost } from '../private/step-host';
import type { Signal } from '../signals/signal';
import { bindAwaitHttp, type AwaitHttpProps } from './steps/await-http';
import { bindAwaitSignal } from './steps/await-signal';
import { bindRunCommand, bindRunDocument, type RunCommandOptions, type RunDocumentOptions } from './steps/command';
import { bindDrainEcs, type DrainEcsOptions } from './steps/drain-ecs';
import { bindInvoke } from './steps/invoke';
import { bindAwaitKubernetesNode, bindDrainKubernetes, type KubernetesStepOptions } from './steps/kubernetes';
import { bindUploadLogs, type UploadLogsProps } from './steps/upload-logs';
import { bindWait } from './steps/wait';

/**
 * One thing that a lifecycle hook does or waits for. A hook runs its steps in order.
 *
 * A step does nothing until a hook uses it. The hook's function and the instances are then granted what it needs.
 */
export class HookStep {
  /**
   * Runs a script on the instance through Systems Manager: as root in a shell, or in PowerShell on Windows.
   *
   * The step succeeds if the script's exit status is 0. Begin with `set -e` to stop at the first line that fails.
   *
   * @param commands the lines of the script
   */
  public static runCommand(commands: string[], options: RunCommandOptions = {}): HookStep {
    return new HookStep((host) => bindRunCommand(host, commands, options));
  }

  /**
   * Runs a Systems Manager command document on the instance, and succeeds if it does.
   *
   * @param documentName the document's name, or its ARN if another account shares it
   */
  public static runDocument(documentName: string, options: RunDocumentOptions = {}): HookStep {
    return new HookStep((host) => bindRunDocument(host, documentName, options));
  }

  /**
   * Waits until the instance answers 2xx on its own loopback address.
   *
   * The instance asks itself, with `curl` through Systems Manager, so no port is opened and the hook needs no VPC.
   */
  public static awaitHttp(props: AwaitHttpProps): HookStep {
    return new HookStep((host) => bindAwaitHttp(host, props));
  }

  /**
   * Copies files from the instance to `PREFIX/INSTANCE-ID/TIME/PATH` in a bucket.
   *
   * It runs the instance's AWS CLI through Systems Manager.
   */
  public static uploadLogs(props: UploadLogsProps): HookStep {
    return new HookStep((host) => bindUploadLogs(host, props));
  }

  /**
   * Sets the instance to `DRAINING` in an ECS cluster, and waits until its tasks have stopped. For drain hooks only.
   *
   * A daemon is waited for only once ECS has told it to stop.
   */
  public static drainEcs(cluster: ICluster, options: DrainEcsOptions = {}): HookStep {
    return new HookStep((host) => bindDrainEcs(host, cluster, options));
  }

  /**
   * Cordons the instance's Kubernetes node, evicts its pods, and waits until they have gone. For drain hooks only.
   *
   * Disruption budgets and grace periods are honoured, and the pods of a Job may finish. Daemon pods are left alone.
   *
   * @param cluster an EKS cluster of `aws-eks` or `aws-eks-v2`, or a `CfnCluster`
   */
  public static drainKubernetes(cluster: IClusterRef, options: KubernetesStepOptions = {}): HookStep {
    return new HookStep((host) => bindDrainKubernetes(host, cluster, options));
  }

  /**
   * Waits until the instance's Kubernetes node is `Ready`, and lifts a cordon that `drainKubernetes` set.
   * For launch hooks only.
   *
   * @param cluster an EKS cluster of `aws-eks` or `aws-eks-v2`, or a `CfnCluster`
   */
  public static awaitKubernetesNode(cluster: IClusterRef, options: KubernetesStepOptions = {}): HookStep {
    return new HookStep((host) => bindAwaitKubernetesNode(host, cluster, options));
  }

  /** Waits until the signal is at or under `atMost`. It keeps waiting while the signal has no value or is unread. */
  public static awaitSignal(signal: Signal, atMost: number): HookStep {
    return new HookStep((host) => bindAwaitSignal(host, signal, atMost));
  }

  /** Only waits, as for logs to flush or a DNS record to expire. A Spot warning can cut it short. */
  public static wait(duration: Duration): HookStep {
    return new HookStep((host) => bindWait(host, duration));
  }

  /**
   * Calls your function, in any language, until it answers that it is done or has failed.
   *
   * It is given `instanceId`, `privateIpAddress`, `autoScalingGroupName`, `transition` and the `state` that it last
   * returned. It answers `{ "status": "done" }`, `{ "status": "failed" }` or
   * `{ "status": "waiting", "state": ..., "retryAfterSeconds": 30 }`.
   * Returning nothing means done. If it throws, it is called again.
   */
  public static invoke(fn: IFunction): HookStep {
    return new HookStep((host) => bindInvoke(host, fn));
  }

  /**
   * For steps that only our own constructs add.
   *
   * @internal
   */
  public static _of(bind: (host: StepHost) => StepSettings): HookStep {
    return new HookStep(bind);
  }

  /**
   * Checks the step, grants what it needs, and returns plain settings.
   *
   * @internal
   */
  public readonly _bind: (host: StepHost) => StepSettings;

  private constructor(bind: (host: StepHost) => StepSettings) {
    this._bind = bind;
  }
}
