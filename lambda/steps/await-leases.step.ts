import type { AwaitLeasesStepSettings } from '../../src/core/step-settings';
import { awaitLeases, type Doubt } from '../leases/drain';
import { LeaseTable } from '../leases/table';
import type { Step } from './step';

export const step: Step<AwaitLeasesStepSettings, Doubt> = (settings, state, context) => {
  const table = new LeaseTable(settings, context.send);
  return awaitLeases((cordon, closed) => table.setCordon(context.action.instanceId, cordon, closed), state, context);
};
