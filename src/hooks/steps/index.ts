export type { AwaitHttpProps } from './await-http';
export type { RunCommandOptions, RunDocumentOptions } from './command';
export type { DrainEcsOptions } from './drain-ecs';
export type { KubernetesStepOptions } from './kubernetes';
export type { UploadLogsProps } from './upload-logs';
