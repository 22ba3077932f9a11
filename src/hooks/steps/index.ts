export type { AwaitHttpProps } from './await-http';
export type { RunCommandOptions, RunDocumentOptions } from './command';
export type { UploadLogsProps } from './upload-logs';
