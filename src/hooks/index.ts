export { HookStep } from './hook-step';
