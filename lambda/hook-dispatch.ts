/** The target of a hook's EventBridge rules. */
import { settingsFromEnvironment } from './aws/settings';
import { dispatchFunction } from './hooks/dispatch-function';
import { lambdaRuntime } from './hooks/runtime';

export const handler = dispatchFunction(settingsFromEnvironment(), lambdaRuntime);
