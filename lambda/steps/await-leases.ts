import type { AwaitLeasesStepSettings } from '../../src/core/step-settings';
import { awaitLeases, type Doubt } from '../leases/drain';
import { LeaseTable } from '../leases/table';
import { connected } from './connect';
import type { Step } from './step';

export const step: Step<AwaitLeasesStepSettings, Doubt> = (settings, state, context) => connected((send) => {
  const table = new LeaseTable(settings, send);
  return awaitLeases((cordon, closed) => table.setCordon(context.action.instanceId, cordon, closed), state, context);
});
