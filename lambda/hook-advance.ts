/** One turn of a hook's state machine. */
import { settingsFromEnvironment } from './aws/settings';
import { advanceFunction } from './hooks/advance-function';
import { lambdaRuntime } from './hooks/runtime';

export const handler = advanceFunction(settingsFromEnvironment(), lambdaRuntime);
