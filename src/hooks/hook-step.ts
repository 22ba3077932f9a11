import type { ICluster } from 'aws-cdk-lib/aws-ecs';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { StepSettings } from '../core/step-settings';
import type { StepHost } from '../private/step-host';
import type { Signal } from '../signals/signal';
import { bindAwaitHttp, type AwaitHttpProps } from './steps/await-http';
import { bindAwaitSignal } from './steps/await-signal';
import { bindRunCommand, bindRunDocument, type RunCommandOptions, type RunDocumentOptions } from './steps/command';
import { bindDrainEcs } from './steps/drain-ecs';
import { bindInvoke } from './steps/invoke';
import { bindUploadLogs, type UploadLogsProps } from './steps/upload-logs';

/**
 * One thing that a lifecycle hook does or waits for. A hook runs its steps in order.
 *
 * A step does nothing until a hook uses it. The hook's function and the instances are then granted what it needs.
 */
export class HookStep {
  /**
   * Runs a script on the instance through Systems Manager: as root in a shell, or in PowerShell if the group runs Windows.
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

  /** Copies files from the instance to `PREFIX/INSTANCE-ID/TIME/PATH` in a bucket, with the instance's AWS CLI through Systems Manager. */
  public static uploadLogs(props: UploadLogsProps): HookStep {
    return new HookStep((host) => bindUploadLogs(host, props));
  }

  /** Sets the instance to `DRAINING` in the cluster, and waits until all its tasks but daemons have stopped. For drain hooks only. */
  public static drainEcs(cluster: ICluster): HookStep {
    return new HookStep((host) => bindDrainEcs(host, cluster));
  }

  /** Waits until the signal is at or under `atMost`. It keeps waiting while the signal has no value or cannot be read. */
  public static awaitSignal(signal: Signal, atMost: number): HookStep {
    return new HookStep((host) => bindAwaitSignal(host, signal, atMost));
  }

  /**
   * Calls your function, in any language, until it answers that it is done or has failed.
   *
   * It is given `instanceId`, `autoScalingGroupName`, `transition` and the `state` that it last returned. It answers
   * `{ "status": "done" }`, `{ "status": "failed" }` or `{ "status": "waiting", "state": ..., "retryAfterSeconds": 30 }`.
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
