export type { EcsTasksSignalOptions } from './ecs-tasks';
export type { HttpSignalProps, HttpTlsOptions } from './http';
export type { TagSignalOptions } from './instance';
export type { MetricSignalOptions, MetricSignalProps } from './metric';
export { Signal } from './signal';
