export { HookStep } from './hook-step';
export * from './steps';
