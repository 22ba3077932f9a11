import type { AwaitLeasesStepSettings } from '../../src/core/step-settings';
import { awaitLeases, type LapseWatch } from '../leases/drain';
import { LeaseTable } from '../leases/table';
import type { Step } from './step';

export const step: Step<AwaitLeasesStepSettings, LapseWatch> = (settings, state, context) => {
  const table = new LeaseTable(settings, context.send);
  return awaitLeases((cordon, closed) => table.setCordon(context.action.instanceId, cordon, closed), state, context);
};
