export type { HttpSignalProps } from './http';
export type { TagSignalOptions } from './instance';
export type { MetricSignalOptions, MetricSignalProps } from './metric';
export { Signal } from './signal';
