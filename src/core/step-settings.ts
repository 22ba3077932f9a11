/** Hook steps as plain data: what a `HookStep` turns into when a hook binds it. Times are in seconds. */
import type { SignalSettings } from './signal-settings';

export const SHELL_DOCUMENT = 'AWS-RunShellScript';
export const POWERSHELL_DOCUMENT = 'AWS-RunPowerShellScript';
/** The most that those documents take as `executionTimeout`. */
export const LONGEST_COMMAND_SECONDS = 172_800;
/** How long one call of a user's function may take in `HookStep.invoke`. */
export const INVOKE_TIMEOUT_SECONDS = 60;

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

export type StepSettings =
  | CommandStepSettings | AwaitHttpStepSettings | UploadLogsStepSettings
  | DrainEcsStepSettings | AwaitSignalStepSettings | InvokeStepSettings | AwaitLeasesStepSettings;

export interface StepTraits {
  /** It retries errors until the hook's timeout, since giving up would release a busy instance. Others give up after ten minutes of errors. */
  readonly waitsForWork: boolean;
  /** It is skipped on an instance that is dead or stopped. */
  readonly needsRunningInstance: boolean;
}

export const STEP_TRAITS: Readonly<Record<StepSettings['kind'], StepTraits>> = {
  command: { waitsForWork: false, needsRunningInstance: true },
  awaitHttp: { waitsForWork: true, needsRunningInstance: true },
  uploadLogs: { waitsForWork: false, needsRunningInstance: true },
  drainEcs: { waitsForWork: true, needsRunningInstance: true },
  awaitSignal: { waitsForWork: true, needsRunningInstance: true },
  invoke: { waitsForWork: true, needsRunningInstance: false },
  awaitLeases: { waitsForWork: true, needsRunningInstance: true },
};

/** A short name for logs and reports. */
export function describeStep(step: StepSettings): string {
  return step.kind === 'command' ? step.name : step.kind;
}
