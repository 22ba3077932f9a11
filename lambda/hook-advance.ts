/** One turn of a hook's state machine. */
import type { HookPlan } from '../src/core/hook-settings';
import { settingsFromEnvironment } from './aws/settings';
import { advance } from './hooks/advance';
import { awsPorts } from './hooks/aws-ports';
import type { Run } from './hooks/run';

export async function handler(run: Run): Promise<Run> {
  if (run?.version !== 1) throw new Error(`This is not the state of a hook that this release can run: its version is ${run?.version}.`);
  return advance(run, settingsFromEnvironment<HookPlan>(), awsPorts(run.stateMachineArn!));
}
