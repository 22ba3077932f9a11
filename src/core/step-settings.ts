/** Hook steps as plain data: what a `HookStep` turns into when a hook binds it. Times are in seconds. */
import type { AwaitKubernetesNodeStepSettings, DrainKubernetesStepSettings } from './kubernetes-settings';
import type { SignalSettings } from './signal-settings';

export const SHELL_DOCUMENT = 'AWS-RunShellScript';
export const POWERSHELL_DOCUMENT = 'AWS-RunPowerShellScript';
/** The most that those documents take as `executionTimeout`. */
export const LONGEST_COMMAND_SECONDS = 172_800;
/** How long one call of a user's function may take in `HookStep.invoke`. */
export const INVOKE_TIMEOUT_SECONDS = 60;
/** `awaitSignal` skips the period of a metric in which it began, and the next has to pass and be published. */
export const METRIC_PERIODS_NEEDED = 3;

/** A Systems Manager command: `runCommand` and `runDocument`. */
export interface CommandStepSettings {
  readonly kind: 'command';
  /** For logs and metrics. */
  readonly name: string;
  readonly document: string;
  readonly documentVersion?: string;
  readonly parameters: Readonly<Record<string, string[]>>;
}

export interface AwaitHttpStepSettings {
  readonly kind: 'awaitHttp';
  readonly port: number;
  readonly path: string;
}

export interface UploadLogsStepSettings {
  readonly kind: 'uploadLogs';
  readonly bucket: string;
  readonly region: string;
  readonly prefix: string;
  readonly paths: readonly string[];
}

export interface DrainEcsStepSettings {
  readonly kind: 'drainEcs';
  readonly cluster: string;
  /** Tasks of these task definition families are not waited for. */
  readonly ignoreTaskFamilies?: readonly string[];
}

/** Sets a host that returns from a warm pool `ACTIVE` again. */
export interface ResumeEcsStepSettings {
  readonly kind: 'resumeEcs';
  readonly cluster: string;
}

export interface AwaitSignalStepSettings {
  readonly kind: 'awaitSignal';
  readonly signal: SignalSettings;
  readonly atMost: number;
}

export interface InvokeStepSettings {
  readonly kind: 'invoke';
  readonly arn: string;
}

/** Cordons the instance, then waits for its leases. */
export interface AwaitLeasesStepSettings {
  readonly kind: 'awaitLeases';
  readonly table: string;
  readonly keyPrefix: string;
}

export interface WaitStepSettings {
  readonly kind: 'wait';
  readonly seconds: number;
}

export type StepSettings =
  | CommandStepSettings | AwaitHttpStepSettings | UploadLogsStepSettings
  | DrainEcsStepSettings | AwaitSignalStepSettings | InvokeStepSettings | AwaitLeasesStepSettings
  | DrainKubernetesStepSettings | AwaitKubernetesNodeStepSettings | WaitStepSettings | ResumeEcsStepSettings;

export interface StepTraits {
  /** The step is run by `lambda/steps/FILE.step.ts`. */
  readonly file: string;
  /** It is skipped on an instance that is dead or stopped. */
  readonly needsRunningInstance?: true;
  /** It is skipped on a launch into the warm pool, since the instance is not about to serve. */
  readonly checksReadiness?: true;
  /** It may leave the instance unable to work, and nothing undoes that if the instance stays in service. */
  readonly mayStopWorker?: true;
  /** How long one call of it may take, if that is not the usual time. */
  readonly callSeconds?: number;
  /** How often a second it could be called before it used up a rate limit that the account shares. */
  readonly callsPerSecond?: number;
}

/** Systems Manager publishes no rate limit, so this one is a guess on the low side. */
const ON_INSTANCE = { needsRunningInstance: true, callsPerSecond: 3 } as const;

/** All that the rest of the code knows about each kind of step. */
export const STEP_TRAITS: Readonly<Record<StepSettings['kind'], StepTraits>> = {
  command: { file: 'command', ...ON_INSTANCE, mayStopWorker: true },
  awaitHttp: { file: 'await-http', ...ON_INSTANCE, checksReadiness: true },
  uploadLogs: { file: 'upload-logs', ...ON_INSTANCE },
  drainEcs: { file: 'drain-ecs', needsRunningInstance: true, mayStopWorker: true, callsPerSecond: 10 },
  resumeEcs: { file: 'resume-ecs', needsRunningInstance: true, checksReadiness: true },
  awaitSignal: { file: 'await-signal', needsRunningInstance: true, checksReadiness: true, callsPerSecond: 4 },
  invoke: { file: 'invoke', mayStopWorker: true, callSeconds: INVOKE_TIMEOUT_SECONDS },
  awaitLeases: { file: 'await-leases', needsRunningInstance: true },
  drainKubernetes: { file: 'drain-kubernetes', needsRunningInstance: true, mayStopWorker: true },
  awaitKubernetesNode: { file: 'await-kubernetes-node', needsRunningInstance: true, checksReadiness: true },
  wait: { file: 'wait' },
};

/** A short name for logs and reports. */
export function describeStep(step: StepSettings): string {
  return step.kind === 'command' ? step.name : step.kind;
}
