export { DrainHook } from './drain-hook';
export { HookBase } from './hook-base';
export type { DrainHookProps, HookProps, LaunchHookProps } from './hook-props';
export { HookStep } from './hook-step';
export { LaunchHook } from './launch-hook';
export * from './steps';
